apiVersion: 1
datasources:
  - name: Blinklist results
    uid: blinklist-results
    type: grafana-postgresql-datasource
    url: $RESULTS_ADDRESS
    user: grafana
    jsonData:
      database: $RESULTS_DATABASE
      sslmode: disable # verify-full, unless the database is on this machine
    secureJsonData:
      password: $RESULTS_PASSWORD
