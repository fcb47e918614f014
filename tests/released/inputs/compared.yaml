extends: decay.yaml
expect:
  - trace: ../stored/decay.csv
