apiVersion: v2
name: discern
description: A discern coordinator and its workers
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.27.0-0"
