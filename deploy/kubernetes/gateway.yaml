apiVersion: apps/v1
kind: Deployment
metadata:
  name: flowrun-gateway
spec:
  replicas: 2
  selector:
    matchLabels: {app: flowrun-gateway}
  template:
    metadata:
      labels: {app: flowrun-gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: flowrun:0.1.1
          args: [serve, --host, 0.0.0.0]
          envFrom:
            - configMapRef: {name: flowrun}
            - secretRef: {name: flowrun-gateway}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /health, port: http}
          livenessProbe:
            httpGet: {path: /health, port: http}
            initialDelaySeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: flowrun-gateway
spec:
  selector: {app: flowrun-gateway}
  ports:
    - {name: http, port: 80, targetPort: http}
