# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Prometheus's alerting rules for what "ibcm metrics" exports.
groups:
  - name: ibcm
    rules:
      # A redirect is no fault, a stale connection is cleared by the attempt that finds it,
      # and a dropped request is asked again.
      - alert: IbcmConnectsFailing
        expr: |
          sum without (cause) (rate(ibcm_connects_failed_total{cause!~"redirected|stale|dropped"}[5m]))
            / rate(ibcm_connects_attempted_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the connects on {{ $labels.device }} fail. Run "ibcm why".

      - alert: IbcmConnectsSlow
        expr: histogram_quantile(0.9, rate(ibcm_connect_duration_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Connects on {{ $labels.device }} take over a second. Run "ibcm list peers".

      - alert: IbcmRequestsRepeated
        expr: |
          sum without (message) (rate(ibcm_repeats_total{message="REQ"}[5m]))
            > sum without (role) (rate(ibcm_connects_attempted_total{role="active"}[5m])) / 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests from {{ $labels.device }} go unanswered. Run "ibcm why".

      - alert: IbcmBacklogFull
        expr: rate(ibcm_drops_total{reason=~"backlog_full|consumer_busy"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A listener on {{ $labels.device }} keeps dropping requests. Run "ibcm why".

      - alert: IbcmLimitReached
        expr: rate(ibcm_drops_total{reason=~".+_limit|no_memory"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} keeps dropping messages for {{ $labels.reason }}."

      - alert: IbcmPeerLost
        expr: increase(ibcm_disconnects_total{cause=~"peer_dead|peer_restarted"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Connections on {{ $labels.device }} ended with {{ $labels.cause }}. Run "ibcm why".

      - alert: IbcmMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?ibcm[.]prom"} > 300
        labels: {severity: warning}
        annotations:
          summary: The counters are no longer written. See "systemctl status ibcm-metrics".
