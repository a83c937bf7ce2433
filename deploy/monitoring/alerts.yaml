# Alert rules for Prometheus. The last group is for gateways that it scrapes itself; the others need only the cloud.
groups:
  - name: blinklist-cloud
    rules:
      - alert: BlinklistCloudDown
        expr: max by (job) (blinklist_cloud_ready) == 0 or absent(blinklist_cloud_ready)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'No node of the cloud serves.'
          description: 'Gateways keep their data meanwhile. See the nodes'' logs and /readyz.'
      - alert: BlinklistNodeNotReady
        expr: blinklist_cloud_ready == 0 or blinklist_cloud_node_problems > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The node {{ $labels.instance }} is not ready, or has a problem.'
          description: 'Run `blinklist cluster status`.'
      - alert: BlinklistNodeLost
        expr: max by (job) (blinklist_cloud_nodes) < max by (job) (max_over_time(blinklist_cloud_nodes[1h]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'The cluster has fewer nodes than it had in the last hour.'
          description: 'Run `blinklist cluster status`.'
      - alert: BlinklistViewsStopped
        expr: blinklist_cloud_views_stopped == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'The views on {{ $labels.instance }} are stopped, so queries fail.'
          description: 'Any query tells why. Most often the node''s disk is full.'
      - alert: BlinklistTaskSaturated
        expr: rate(blinklist_cloud_task_busy_seconds_total[5m]) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The task {{ $labels.task }} is always busy, so results fall behind.'
          description: 'Add nodes or partitions, or make the queries cheaper.'
      - alert: BlinklistSinkFailing
        expr: blinklist_cloud_sinks_with_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A sink can''t be written to, and its rows wait.'
          description: 'Run `blinklist query "SELECT * FROM _sinks"`.'
      - alert: BlinklistSourceOrLookupFailing
        expr: blinklist_cloud_sources_with_problems > 0 or blinklist_cloud_lookups_with_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: 'A source or a lookup table can''t be read.'
          description: 'Query _sources and _lookups.'
      - alert: BlinklistRowsRejected
        expr: increase(blinklist_cloud_rejects_total{kind!="late"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: 'The cloud has had rejects of the kind {{ $labels.kind }}.'
          description: 'Run `blinklist query "SELECT * FROM _rejects"`.'
  - name: blinklist-fleet
    rules:
      - alert: BlinklistFleetOffline
        expr: max by (job) (blinklist_cloud_gateways{state="offline"}) > max by (job) (blinklist_cloud_gateways{state="connected"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: 'Most gateways are offline.'
          description: 'Check that the cloud''s port can be reached over UDP and TCP.'
      - alert: BlinklistGatewayLongOffline
        expr: blinklist_cloud_fleet_longest_outage_seconds > 24 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'A gateway has been offline for {{ $value | humanizeDuration }}, and windows wait for it.'
          description: 'Run `blinklist gateway list`. If it is dead, run `blinklist gateway replace`.'
      - alert: BlinklistGatewayDiskFillsSoon
        expr: blinklist_cloud_fleet_least_disk_left_seconds < 24 * 3600
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'An offline gateway may fill its disk budget in {{ $value | humanizeDuration }}.'
          description: 'The dashboard names it. Mend its link before it stops taking messages.'
      - alert: BlinklistGatewayStalled
        expr: blinklist_cloud_fleet_stalled_gateways > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'A gateway takes no messages, as its disk budget is full.'
          description: 'Run `blinklist gateway list`, and raise --disk with `blinklist settings set`.'
      - alert: BlinklistGatewayProblems
        expr: blinklist_cloud_gateways_with_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Some gateways report problems.'
          description: 'Run `blinklist gateway list`.'
  - name: blinklist-edge
    rules:
      - alert: BlinklistEdgeNotReady
        expr: blinklist_edge_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: 'The gateway {{ $labels.instance }} is not ready.'
          description: 'Run `blinklist-edge status` on it.'
      - alert: BlinklistEdgeProblems
        expr: blinklist_edge_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The gateway {{ $labels.instance }} has problems.'
          description: 'Run `blinklist-edge status` on it.'
      - alert: BlinklistEdgeDiskFillsSoon
        expr: blinklist_edge_disk_left_seconds < 24 * 3600
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: 'The backlog of {{ $labels.instance }} fills its disk budget in {{ $value | humanizeDuration }}.'
          description: 'Mend its link, or raise --disk.'
      - alert: BlinklistEdgeLostReadings
        expr: increase(blinklist_edge_rejects_total{kind=~"gap|shed|damage"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: 'The gateway {{ $labels.instance }} may have lost readings: {{ $labels.kind }}.'
          description: 'Run `blinklist-edge rejects` on it.'
