# A worker needs no probe: Temporal notices one that stalls, and hands its runs to the others.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flowrun-worker
spec:
  replicas: 3
  selector:
    matchLabels: {app: flowrun-worker}
  template:
    metadata:
      labels: {app: flowrun-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: flowrun:0.1.1
          args: [worker]
          envFrom:
            - configMapRef: {name: flowrun}
            - secretRef: {name: flowrun-worker}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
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
