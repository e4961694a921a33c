package main

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

type logFlags struct{ level, format string }

func newLogFlags(set *pflag.FlagSet) *logFlags {
	f := &logFlags{}
	set.StringVar(&f.level, "log-level", "info", "least `LEVEL` to log: debug, info, warn or error")
	set.StringVar(&f.format, "log-format", "text", "`FORMAT` of the log on standard error: text or json")
	return f
}

func (f *logFlags) logger() (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(f.level)
	if err != nil {
		return nil, fmt.Errorf("--log-level %q: choose from debug, info, warn and error", f.level)
	}
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime, layout.EncodeDuration = zapcore.ISO8601TimeEncoder, zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch f.format {
	case "json":
		encoder = zapcore.NewJSONEncoder(layout)
	case "text":
		layout.EncodeLevel = zapcore.CapitalLevelEncoder
		encoder = zapcore.NewConsoleEncoder(layout)
	default:
		return nil, fmt.Errorf("--log-format %q: choose from text and json", f.format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)), nil
}
