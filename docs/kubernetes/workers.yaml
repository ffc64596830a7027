# A hub's workers. Set the image, which needs git and git-teleport, and the hub's URL. Then:
#   kubectl create secret generic git-teleport-worker --from-file token=TOKEN_FILE
#   kubectl apply -f workers.yaml
# Give the token only the `worker` scope: a job has all the rights of its worker's Pod.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: git-teleport-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: git-teleport-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: git-teleport-worker}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true # so that orphans are reaped
      terminationGracePeriodSeconds: 120 # to stop its jobs and deliver their changes
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.example.com/team/jobs:1
          command: [git-teleport, worker, --env=cluster, --jobs=1]
          env:
            - {name: HOME, value: /home/worker}
            - {name: GIT_TELEPORT_STORE, value: "https://hub.example.com"}
            - name: GIT_TELEPORT_TOKEN
              valueFrom:
                secretKeyRef: {name: git-teleport-worker, key: token}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /home/worker}
      volumes:
        - {name: home, emptyDir: {}}
