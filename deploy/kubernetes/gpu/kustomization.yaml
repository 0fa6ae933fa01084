apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: signsight, newTag: gpu}
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: signsight}
      spec:
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: server
                resources:
                  requests: {cpu: "12", memory: 24Gi, nvidia.com/gpu: 1}
                  limits: {cpu: "12", memory: 24Gi, nvidia.com/gpu: 1}
  - target: {kind: ScaledObject}
    patch: |-
      - {op: replace, path: /spec/triggers/0/metadata/threshold, value: "42"}
