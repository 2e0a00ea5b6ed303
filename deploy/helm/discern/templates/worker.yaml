{{- $name := include "discern.name" . }}
{{- $worker := .Values.worker }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-worker
  labels: {{- include "discern.labels" . | nindent 4 }}
spec:
  replicas: {{ $worker.replicas }}
  # A new pod may need the GPU of the one that it replaces.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
  selector:
    matchLabels:
      {{- include "discern.labels" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        {{- include "discern.labels" . | nindent 8 }}
        app.kubernetes.io/component: worker
    spec:
      {{- include "discern.pod" . | nindent 6 }}
      {{- with $worker.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      # A worker takes up to 25 seconds to checkpoint and release its trials.
      terminationGracePeriodSeconds: 30
      nodeSelector: {{ toJson $worker.nodeSelector }}
      tolerations: {{ toJson $worker.tolerations }}
      containers:
        - name: worker
          image: {{ $worker.image | default .Values.server.image | quote }}
          command:
            - discern-worker
            - --access=/secrets/worker.access
            - --device={{ ternary "cuda" "cpu" (gt (int $worker.gpus) 0) }}
            - --slots={{ $worker.slots }}
          env:
            # A container sees all of the node's cores despite its CPU limit, so set the thread count explicitly.
            - name: OMP_NUM_THREADS
              valueFrom:
                resourceFieldRef: {resource: limits.cpu}
            # The driver caches compiled kernels under $HOME by default, which is read-only.
            - {name: CUDA_CACHE_PATH, value: /var/tmp/cuda}
          resources:
            limits:
              cpu: {{ $worker.cpus | quote }}
              memory: {{ $worker.memory | quote }}
              {{- if gt (int $worker.gpus) 0 }}
              {{- /* After `helm upgrade --reuse-values`, a release may lack gpuResource. */}}
              {{ $worker.gpuResource | default "nvidia.com/gpu" | quote }}: {{ $worker.gpus }}
              {{- end }}
          {{- include "discern.container" . | nindent 10 }}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: uploads, mountPath: /var/tmp}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: uploads, emptyDir: {}}
        - name: secrets
          secret:
            secretName: {{ include "discern.secretName" . | quote }}
            defaultMode: 288
            items:
              - {key: worker.access, path: worker.access}
