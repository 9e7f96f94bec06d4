apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-store
spec:
  accessModes: [{{ .Values.accessMode | default "ReadWriteOnce" }}]
  resources:
    requests: {storage: {{ .Values.size | quote }}}
