# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# For "promtool test rules". Each alert fires for the device "bad", and not for "good".
rule_files: [../../packaging/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'ibcm_connects_attempted_total{device="bad",role="active"}', values: 0+100x20}
      - {series: 'ibcm_connects_attempted_total{device="good",role="active"}', values: 0+100x20}
      - {series: 'ibcm_connects_failed_total{device="bad",role="active",cause="refused"}', values: 0+6x20}
      - {series: 'ibcm_connects_failed_total{device="bad",role="active",cause="no_answer"}', values: 0+6x20}
      - {series: 'ibcm_connects_failed_total{device="good",role="active",cause="refused"}', values: 0+9x20}
      - {series: 'ibcm_connects_failed_total{device="good",role="active",cause="redirected"}', values: 0+50x20}
      - {series: 'ibcm_connect_duration_seconds_bucket{device="bad",le="0.524288"}', values: 0+70x20}
      - {series: 'ibcm_connect_duration_seconds_bucket{device="bad",le="4.194304"}', values: 0+100x20}
      - {series: 'ibcm_connect_duration_seconds_bucket{device="bad",le="+Inf"}', values: 0+100x20}
      - {series: 'ibcm_connect_duration_seconds_bucket{device="good",le="0.524288"}', values: 0+95x20}
      - {series: 'ibcm_connect_duration_seconds_bucket{device="good",le="4.194304"}', values: 0+100x20}
      - {series: 'ibcm_connect_duration_seconds_bucket{device="good",le="+Inf"}', values: 0+100x20}
      - {series: 'ibcm_repeats_total{device="bad",message="REQ"}', values: 0+60x20}
      - {series: 'ibcm_repeats_total{device="good",message="REQ"}', values: 0+40x20}
      - {series: 'ibcm_repeats_total{device="good",message="REP"}', values: 0+500x20}
      - {series: 'ibcm_drops_total{device="bad",reason="consumer_busy"}', values: 0+1x20}
      - {series: 'ibcm_drops_total{device="bad",reason="peer_limit"}', values: 0+1x20}
      # One burst, and the drops that any lossy network has.
      - {series: 'ibcm_drops_total{device="good",reason="backlog_full"}', values: 0+0x15 900+0x4}
      - {series: 'ibcm_drops_total{device="good",reason="duplicate"}', values: 0+50x20}
      - {series: 'ibcm_disconnects_total{device="bad",cause="peer_dead"}', values: 0+0x15 5+0x4}
      - {series: 'ibcm_disconnects_total{device="good",cause="peer_restarted"}', values: 0 5+0x19}
      - {series: 'ibcm_disconnects_total{device="good",cause="closed"}', values: 0+50x20}
      - {series: 'node_textfile_mtime_seconds{device="bad",file="/a/ibcm.prom"}', values: 0+0x20}
      - {series: 'node_textfile_mtime_seconds{device="good",file="/a/ibcm.prom"}', values: 0+60x20}
      - {series: 'node_textfile_mtime_seconds{device="good",file="/a/apt.prom"}', values: 0+0x20}
    promql_expr_test:
      - expr: count by (alertname, device) (ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples:
          - {labels: '{alertname="IbcmConnectsFailing",device="bad"}', value: 1}
          - {labels: '{alertname="IbcmConnectsSlow",device="bad"}', value: 1}
          - {labels: '{alertname="IbcmRequestsRepeated",device="bad"}', value: 1}
          - {labels: '{alertname="IbcmBacklogFull",device="bad"}', value: 1}
          - {labels: '{alertname="IbcmLimitReached",device="bad"}', value: 1}
          - {labels: '{alertname="IbcmPeerLost",device="bad"}', value: 1}
          - {labels: '{alertname="IbcmMetricsStale",device="bad"}', value: 1}
    alert_rule_test:
      - alertname: IbcmPeerLost
        eval_time: 17m
        exp_alerts:
          - exp_labels: {device: bad, cause: peer_dead, severity: warning}
            exp_annotations: {summary: Connections on bad ended with peer_dead. Run "ibcm why".}
