package monitor

import (
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/mysql-relay/relay/internal/status"
)

func (m *Monitor) registry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		m.Recorder.syncs, m.Recorder.logged, collector(m.Status))
	return registry
}

// collector makes the metrics of one status at each scrape, so that they agree
// with each other and a replica's go when it does. docs/monitoring.md lists them.
type collector func() status.Relay

// Describe sends nothing, which tells the registry that the set varies.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(to chan<- prometheus.Metric) {
	s, out := c(), scrape(to)
	out.gauge("build_info", "Always 1, with the relay's version.", 1, prometheus.Labels{"version": s.Version})
	out.upstream(s)
	out.log(s.Log)
	if s.Archive != nil {
		out.archive(*s.Archive)
	}
	out.gauge("connections", "Client connections that are open.", int64(s.Clients.Connected), nil)
	out.counter("connections_total", "Client connections that were accepted.", int64(s.Clients.Accepted), nil)
	out.counter("connections_refused_total", "Client connections that were refused at a limit.", int64(s.Clients.Refused), nil)
	out.counter("logins_failed_total", "Connections that ended before they had logged in.", int64(s.Clients.FailedLogins), nil)
	out.counter("sent_bytes_total", "Bytes sent to all clients, before compression.", s.Clients.SentBytes, nil)
	out.replicas(s.Replicas)
	for name, f := range s.Filters {
		out.filter(name, f)
	}
}

type scrape chan<- prometheus.Metric

func (out scrape) gauge(name, help string, value int64, labels prometheus.Labels) {
	out.add(prometheus.GaugeValue, name, help, value, labels)
}

func (out scrape) counter(name, help string, value int64, labels prometheus.Labels) {
	out.add(prometheus.CounterValue, name, help, value, labels)
}

func (out scrape) add(kind prometheus.ValueType, name, help string, value int64, labels prometheus.Labels) {
	desc := prometheus.NewDesc("relay_"+name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(desc, kind, float64(value))
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	out <- metric
}

func one(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

func (out scrape) upstream(s status.Relay) {
	up := s.Upstream
	out.gauge("upstream_info", "Always 1, with the source that is followed now or was last.", 1,
		prometheus.Labels{"address": up.Address, "version": up.Version, "server_uuid": up.UUID})
	out.gauge("upstream_connected", "1 while events are being read from the source.", one(up.State == status.Following), nil)
	out.gauge("upstream_stopped", "1 after STOP REPLICA.", one(up.State == status.Stopped), nil)
	out.gauge("upstream_semi_sync", "1 while the source can ask for acknowledgements.", one(up.SemiSync), nil)
	out.counter("upstream_connects_total", "Dumps begun at the source.", up.Connects, nil)
	out.counter("upstream_received_bytes_total", "Bytes of events received, after decompression.", up.ReceivedBytes, nil)
	if up.LagBytes != nil {
		out.gauge("upstream_lag_bytes", "Bytes that the source has logged and the relay has not stored.", *up.LagBytes, nil)
	}
	if up.LagSeconds != nil {
		out.gauge("upstream_lag_seconds", "Age of the events that are arriving; 0 when none are waiting.", *up.LagSeconds, nil)
	}
	if !up.LastContact.IsZero() {
		out.gauge("upstream_last_contact_timestamp_seconds", "When the last event or heartbeat came.", up.LastContact.Unix(), nil)
	}
}

func (out scrape) log(l status.Log) {
	out.gauge("log_bytes", "Size of the binlog files on the local disk.", l.Bytes, nil)
	out.gauge("log_archive_only_bytes", "Size of the binlog files that only the archive holds.", l.ArchiveOnlyBytes, nil)
	out.gauge("log_files", "Binlog files that can be served.", int64(len(l.Files)), nil)
	out.gauge("disk_size_bytes", "Size of the file system that holds data_dir.", l.DiskBytes, nil)
	out.gauge("disk_free_bytes", "Space on it that the relay can still use.", l.DiskFreeBytes, nil)
}

func (out scrape) archive(a status.Archive) {
	out.gauge("archive_up", "1 unless the last work on the archive failed.", one(a.Error == ""), nil)
	out.gauge("archive_files", "Binlog files that the archive is known to hold.", int64(a.Files), nil)
	out.gauge("archive_bytes", "Their size.", a.Bytes, nil)
	out.gauge("archive_pending_files", "Closed files whose upload is not confirmed yet.", int64(a.PendingFiles), nil)
	out.gauge("archive_pending_bytes", "Their size.", a.PendingBytes, nil)
}

// replicas labels each reader by what lasts across its reconnects. Readers that
// differ in nothing else share a series, which shows the one furthest behind.
func (out scrape) replicas(replicas []status.Replica) {
	out.gauge("replicas", "Clients that are being sent the log.", int64(len(replicas)), nil)
	type identity struct{ serverID, user, host string }
	merged := map[identity]status.Replica{}
	for _, r := range replicas {
		id := identity{fmt.Sprint(r.ServerID), r.User, r.Name()}
		sum := merged[id]
		merged[id] = status.Replica{LagBytes: max(sum.LagBytes, r.LagBytes), LagSeconds: max(sum.LagSeconds, r.LagSeconds), SentBytes: sum.SentBytes + r.SentBytes}
	}
	for id, r := range merged {
		labels := prometheus.Labels{"server_id": id.serverID, "user": id.user, "host": id.host}
		out.gauge("replica_lag_bytes", "Bytes that are stored and not yet sent to this replica.", r.LagBytes, labels)
		out.gauge("replica_lag_seconds", "Age of the oldest event not yet sent to this replica.", r.LagSeconds, labels)
		out.counter("replica_sent_bytes_total", "Bytes sent on this replica's connection, before compression.", r.SentBytes, labels)
	}
}

func (out scrape) filter(name string, f status.Filter) {
	for decision, count := range map[string]int64{"kept": f.Kept, "changed": f.Changed, "emptied": f.Emptied} {
		out.counter("filter_transactions_total", "Transactions that a filter has judged, over all its readers.", count,
			prometheus.Labels{"filter": name, "decision": decision})
	}
	labels := prometheus.Labels{"filter": name}
	out.counter("filter_stops_total", "Streams that a filter has stopped.", f.Stopped, labels)
	out.counter("filter_differences_total", `Transactions where mode "mysql" decided otherwise than "safe" would.`, f.Differed, labels)
	out.counter("filter_read_bytes_total", "Bytes that went into a filter.", f.BytesRead, labels)
	out.counter("filter_sent_bytes_total", "Bytes that came out of a filter.", f.BytesSent, labels)
}
