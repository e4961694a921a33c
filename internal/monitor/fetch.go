package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/mysql-relay/relay/internal/status"
)

// Fetch asks the relay that has listen as its http.listen for its state.
func Fetch(ctx context.Context, listen string) (s status.Relay, _ error) {
	if listen == "" {
		return s, errors.New("http.listen is empty, so the relay serves no status; give it an address and restart the relay")
	}
	host, port, err := net.SplitHostPort(listen)
	if err != nil || strings.Contains(listen, "/") {
		return s, errors.New(`give the relay's HTTP address as host:port, such as "127.0.0.1:9307"`)
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	url := "http://" + net.JoinHostPort(host, port) + "/status"
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return s, err
	}
	direct := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}} // past any HTTP_PROXY
	response, err := direct.Do(request)
	if err != nil {
		return s, fmt.Errorf("is the relay running? %w", err)
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&s); err != nil || s.UUID == "" {
		return s, fmt.Errorf("what answers at %s (%s) is not a relay; check http.listen", url, response.Status)
	}
	return s, nil
}
