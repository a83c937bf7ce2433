apiVersion: 1
providers:
  - name: Blinklist
    type: file
    options:
      path: $RESULTS_DASHBOARDS
