# All that git-teleport needs in a namespace. Bind it to whoever runs jobs:
#   kubectl create rolebinding git-teleport --role git-teleport --user NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: git-teleport
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, get, list, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get] # get is for WebSockets
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
