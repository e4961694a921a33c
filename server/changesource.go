package server

import (
	"net"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/mysql-relay/relay/conf"
	"github.com/mysql-relay/relay/internal/status"
	"github.com/mysql-relay/relay/server/query"
	"github.com/mysql-relay/relay/server/result"
)

const erReceiverRunning = 3021

// changeSource with no options is RESET REPLICA ALL, which returns to the file's settings.
func (s *session) changeSource(options []query.Option) error {
	now := s.server.upstream.Report()
	if now.State != status.Stopped {
		return result.Errorf(erReceiverRunning, "This operation cannot be performed with a running replica io thread; run STOP REPLICA first.")
	}
	end, _ := s.server.log.End()
	values, err := upstreamKeys(options, now, end.File == "")
	if err != nil || len(values) == 0 && len(options) > 0 {
		return err
	}
	if err := s.server.upstream.Change(values); err != nil {
		return result.Errorf(mysql.ER_WRONG_ARGUMENTS, "%v", err)
	}
	s.logger().Info("CHANGE REPLICATION SOURCE", zap.String("address", s.server.upstream.Report().Address))
	return nil
}

var (
	// directOptions each set one key of [upstream].
	directOptions = map[string]string{
		"SOURCE_USER": "user", "SOURCE_PASSWORD": "password", "SOURCE_SSL_CA": "ca", "SOURCE_SSL_CERT": "cert", "SOURCE_SSL_KEY": "key",
	}
	// idleOptions tune what the relay does by itself. Scripts written for mysqld name them.
	idleOptions = []string{
		"SOURCE_AUTO_POSITION", "SOURCE_CONNECT_RETRY", "SOURCE_RETRY_COUNT", "SOURCE_HEARTBEAT_PERIOD",
		"GET_SOURCE_PUBLIC_KEY", "SOURCE_ZSTD_COMPRESSION_LEVEL",
	}
)

// upstreamKeys translates the options of CHANGE REPLICATION SOURCE into keys of [upstream].
func upstreamKeys(options []query.Option, now status.Upstream, logIsEmpty bool) (map[string]string, error) {
	values, given := map[string]string{}, map[string]string{}
	host, port, _ := net.SplitHostPort(now.Address) // conf has checked it
	for _, o := range options {
		given[o.Name] = o.Value
		switch {
		case directOptions[o.Name] != "":
			values[directOptions[o.Name]] = o.Value
		case o.Name == "SOURCE_HOST":
			host = o.Value
			values["addresses"] = net.JoinHostPort(host, port)
		case o.Name == "SOURCE_PORT":
			port = o.Value
			values["addresses"] = net.JoinHostPort(host, port)
		case o.Name == "SOURCE_COMPRESSION_ALGORITHMS":
			first, _, _ := strings.Cut(o.Value, ",")
			values["compression"] = strings.TrimSpace(first)
		case o.Name == "SOURCE_LOG_FILE" && logIsEmpty:
			values["start"] = o.Value
		case o.Name == "SOURCE_LOG_POS" && logIsEmpty: // a mirror begins with the whole file
		case o.Name == "SOURCE_LOG_FILE", o.Name == "SOURCE_LOG_POS":
			return nil, result.Errorf(mysql.ER_WRONG_ARGUMENTS,
				"The relay finds its place in the source's log by itself, and proves that nothing is missing; leave out %s", o.Name)
		case o.Name == "SOURCE_SSL", o.Name == "SOURCE_SSL_VERIFY_SERVER_CERT", slices.Contains(idleOptions, o.Name):
		case o.Name == "SOURCE_DELAY" && o.Value == "0":
		default:
			return nil, result.Errorf(mysql.ER_NOT_SUPPORTED_YET, "The relay does not support the option %.64s", o.Name)
		}
	}
	if mode := tlsMode(given, conf.TLSMode(now.TLS)); mode != conf.TLSMode(now.TLS) {
		if values["tls"] = string(mode); mode == conf.TLSDisabled {
			values["ca"], values["cert"], values["key"] = "", "", ""
		}
	}
	return values, nil
}

// tlsMode gives the mode that MySQL's three options add up to. Those not given stay as they are.
func tlsMode(given map[string]string, now conf.TLSMode) conf.TLSMode {
	ssl, verify := given["SOURCE_SSL"], given["SOURCE_SSL_VERIFY_SERVER_CERT"]
	ca, namesCA := given["SOURCE_SSL_CA"]
	switch {
	case ssl == "0":
		return conf.TLSDisabled
	case verify == "1", verify == "" && now == conf.TLSVerifyIdentity:
		return conf.TLSVerifyIdentity
	case ca != "", !namesCA && (now == conf.TLSVerifyCA || now == conf.TLSVerifyIdentity):
		return conf.TLSVerifyCA
	case ssl == "1", now == conf.TLSVerifyCA, now == conf.TLSVerifyIdentity:
		return conf.TLSRequired
	}
	return now
}
