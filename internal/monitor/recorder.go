package monitor

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/mysql-relay/relay/internal/status"
)

const (
	keptProblems  = 20
	longestDetail = 1000
)

// Recorder collects what cannot be asked for afterwards: the times of syncs,
// and the warnings and errors that were logged. It exists before the other parts do.
type Recorder struct {
	started time.Time
	syncs   prometheus.Histogram
	logged  *prometheus.CounterVec

	mu       sync.Mutex
	problems []status.Problem // newest first
}

// NewRecorder returns an empty Recorder.
func NewRecorder() *Recorder {
	r := &Recorder{
		started: time.Now(),
		syncs: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "relay_log_sync_seconds", Help: "Time that each sync of the log took.", Buckets: prometheus.ExponentialBuckets(50e-6, 2, 18),
		}),
		logged: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "relay_problems_total", Help: "Warnings and errors that the relay has logged.",
		}, []string{"level"}),
	}
	r.logged.WithLabelValues(zap.WarnLevel.String())
	r.logged.WithLabelValues(zap.ErrorLevel.String())
	return r
}

// ObserveSync records one sync of the log.
func (r *Recorder) ObserveSync(took time.Duration) { r.syncs.Observe(took.Seconds()) }

// Tap returns a logger that also reports its warnings and errors to r.
func (r *Recorder) Tap(logger *zap.Logger) *zap.Logger {
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewTee(core, tap{LevelEnabler: zap.WarnLevel, recorder: r})
	}))
}

// record counts a repeat with its first, so that one noisy client does not push out the rest.
func (r *Recorder) record(p status.Problem) {
	r.logged.WithLabelValues(p.Level).Inc()
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.problems, func(q status.Problem) bool { return q.Message == p.Message && q.Detail == p.Detail }); i >= 0 {
		p.Count += r.problems[i].Count
		r.problems = slices.Delete(r.problems, i, i+1)
	}
	r.problems = slices.Insert(r.problems[:min(len(r.problems), keptProblems-1)], 0, p)
}

func (r *Recorder) recent() []status.Problem {
	r.mu.Lock()
	defer r.mu.Unlock()
	return append([]status.Problem{}, r.problems...)
}

// tap is the zap core that feeds a Recorder.
type tap struct {
	zapcore.LevelEnabler

	recorder *Recorder
	fields   []zap.Field
}

func (t tap) With(fields []zap.Field) zapcore.Core {
	t.fields = slices.Concat(t.fields, fields)
	return t
}

func (t tap) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if t.Enabled(entry.Level) {
		return checked.AddCore(entry, t)
	}
	return checked
}

func (t tap) Write(entry zapcore.Entry, fields []zap.Field) error {
	var details []string
	for _, field := range slices.Concat(t.fields, fields) {
		values := zapcore.NewMapObjectEncoder()
		switch field.AddTo(values); field.Key {
		case "connection", "client", "stack": // they differ between repeats, and are in the log
		case "error":
			details = append(details, fmt.Sprint(values.Fields[field.Key]))
		case "":
		default:
			details = append(details, fmt.Sprint(field.Key, " ", values.Fields[field.Key]))
		}
	}
	detail := strings.Join(details, "; ")
	detail = strings.ToValidUTF8(detail[:min(len(detail), longestDetail)], "\uFFFD")
	t.recorder.record(status.Problem{At: entry.Time, Level: entry.Level.String(), Message: entry.Message, Detail: detail, Count: 1})
	return nil
}

func (tap) Sync() error { return nil }
