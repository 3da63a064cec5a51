# PostgreSQL and Temporal are yours to provide. docs/cluster.md says how to make the two secrets.
apiVersion: v1
kind: ConfigMap
metadata:
  name: flowrun
data:
  FLOWRUN_TEMPORAL_ADDRESS: temporal-frontend.temporal:7233
  FLOWRUN_PROVIDER: ""
  FLOWRUN_MODEL: ""
  FLOWRUN_SLOTS: "64"
