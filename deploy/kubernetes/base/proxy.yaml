apiVersion: apps/v1
kind: Deployment
metadata: {name: signsight-proxy}
spec:
  replicas: 2
  selector:
    matchLabels: {app: signsight-proxy}
  template:
    metadata:
      labels: {app: signsight-proxy}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 99, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: haproxy
          image: haproxy:3.2
          env:
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: grpc, containerPort: 8443}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          readinessProbe: {tcpSocket: {port: grpc}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts:
            - {name: config, mountPath: /usr/local/etc/haproxy, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: config, configMap: {name: signsight-proxy}}
        - name: tls
          secret:
            secretName: signsight-tls
            items: [{key: tls.crt, path: server.pem}, {key: tls.key, path: server.pem.key}]
---
apiVersion: v1
kind: Service
metadata: {name: signsight}
spec:
  type: LoadBalancer
  selector: {app: signsight-proxy}
  ports:
    - {name: grpc, port: 443, targetPort: grpc}
