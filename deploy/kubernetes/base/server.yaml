apiVersion: apps/v1
kind: Deployment
metadata: {name: signsight}
spec:
  selector:
    matchLabels: {app: signsight}
  minReadySeconds: 45  # until DNS, which caches for 30 s, has shown the proxy each new replica
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: signsight}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # or a service named signsight would set SIGNSIGHT_PORT
      terminationGracePeriodSeconds: 20
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: server
          image: signsight
          env:
            - {name: SIGNSIGHT_TOKEN_FILE, value: /secrets/tokens}
            - {name: SIGNSIGHT_LOG_FORMAT, value: json}
            - {name: SIGNSIGHT_STREAM_SECONDS, value: "300"}
            - {name: SIGNSIGHT_DRAIN_SECONDS, value: "5"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          resources:
            requests: {cpu: "4", memory: 4Gi}
            limits: {cpu: "4", memory: 4Gi}
          startupProbe: {grpc: {port: 50051}, periodSeconds: 2, failureThreshold: 300}
          readinessProbe: {httpGet: {path: /ready, port: metrics}, periodSeconds: 2, timeoutSeconds: 2}
          livenessProbe: {grpc: {port: 50051}, periodSeconds: 10, timeoutSeconds: 5}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: tokens, mountPath: /secrets, readOnly: true}
            - {name: cache, mountPath: /home/signsight/.cache}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tokens, secret: {secretName: signsight-tokens}}
---
# Headless, so that the proxy sees each replica.
apiVersion: v1
kind: Service
metadata:
  name: signsight-replicas
  labels: {app: signsight}
spec:
  clusterIP: None
  selector: {app: signsight}
  ports:
    - {name: grpc, port: 50051}
    - {name: metrics, port: 9464}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: signsight}
spec:
  maxUnavailable: 10%
  selector:
    matchLabels: {app: signsight}
