{{- $name := include "discern.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name | quote }}
  labels: {{- include "discern.labels" . | nindent 4 }}
spec:
  type: {{ .Values.server.serviceType }}
  selector:
    {{- include "discern.labels" . | nindent 4 }}
    app.kubernetes.io/component: server
  ports:
    - {name: grpc, port: 7411, targetPort: grpc}
    - {name: metrics, port: 7412, targetPort: metrics}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-server
  labels: {{- include "discern.labels" . | nindent 4 }}
spec:
  # Only one server may open the SQLite database.
  replicas: 1
  serviceName: {{ $name | quote }}
  selector:
    matchLabels:
      {{- include "discern.labels" . | nindent 6 }}
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        {{- include "discern.labels" . | nindent 8 }}
        app.kubernetes.io/component: server
    spec:
      {{- include "discern.pod" . | nindent 6 }}
      containers:
        - name: server
          image: {{ required "set server.image" .Values.server.image | quote }}
          command:
            - discern-server
            # A subdirectory of the volume, so that the server owns it and can restrict its permissions.
            - --state=/data/state
            - --listen=0.0.0.0:7411
            - --metrics=0.0.0.0:7412
            - --tls-certificate=/secrets/tls.crt
            - --tls-key=/secrets/tls.key
            - --client-token=/secrets/client.token
            - --worker-token=/secrets/worker.token
            - --metrics-token=/secrets/metrics.token
          ports:
            - {name: grpc, containerPort: 7411}
            - {name: metrics, containerPort: 7412}
          # Kubernetes's gRPC probe does not support TLS.
          startupProbe:
            httpGet: {scheme: HTTPS, port: metrics, path: /health}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            tcpSocket: {port: grpc}
          livenessProbe:
            httpGet: {scheme: HTTPS, port: metrics, path: /health}
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.server.resources }}
          {{- include "discern.container" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: secrets
          secret: {secretName: {{ include "discern.secretName" . | quote }}, defaultMode: 288}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.server.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.server.storage.size | quote }}}
