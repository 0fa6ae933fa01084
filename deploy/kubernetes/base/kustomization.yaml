# Needs KEDA, the Prometheus Operator, and two secrets in the namespace signsight:
# signsight-tokens (with the key "tokens") and signsight-tls (of the type kubernetes.io/tls).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: signsight
resources: [server.yaml, proxy.yaml, monitoring.yaml, autoscaling.yaml]
configMapGenerator:
  - name: signsight-proxy
    files: [haproxy.cfg]
