package harness

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
)

// Proxy is a TCP link that can be cut, stalled, redirected, damaged and recorded.
type Proxy struct {
	Port int

	mu                    sync.Mutex // guards the fields below and those of every link
	changed               *sync.Cond // a stall has ended, or a link was cut
	target                string
	stalled               bool
	recording             bool
	tamper, requestTamper Tamper
	links                 []*link
}

// Tamper sees each chunk on its way to the client, and may change it in place.
// Connections count from 0, and offset is the number of bytes that this one has
// passed before. The link is cut after the first keep bytes if keep < len(chunk).
type Tamper func(connection int, offset int64, chunk []byte) (keep int)

// Traffic is what one connection carried.
type Traffic struct{ ToServer, ToClient []byte }

type link struct {
	number         int
	client, server net.Conn
	cut            bool
	traffic        Traffic
}

// StartProxy forwards a new port to target, a host:port, until t ends.
func StartProxy(t T, target string) *Proxy {
	t.Helper()
	p := &Proxy{Port: FreePort(t), target: target}
	p.changed = sync.NewCond(&p.mu)
	listener, err := net.Listen("tcp", p.Addr())
	Check(t, err)
	var pumps sync.WaitGroup
	accepting := spawn(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if l := p.connect(client); l != nil {
				pumps.Go(func() { p.pump(l, l.client, l.server) })
				pumps.Go(func() { p.pump(l, l.server, l.client) })
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		p.Cut()
		pumps.Wait()
	})
	return p
}

// Addr returns the proxy's host:port.
func (p *Proxy) Addr() string { return loopback(p.Port) }

// Via returns e as reached through the proxy.
func (p *Proxy) Via(e Endpoint) Endpoint {
	e.Port = p.Port
	return e
}

func (p *Proxy) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.changed.Broadcast()
}

// Cut closes every open connection. New ones are accepted.
func (p *Proxy) Cut() { p.update(p.cutAll) }

// Redirect cuts every connection and sends new ones to target, or closes them if it is empty.
func (p *Proxy) Redirect(target string) {
	p.update(func() {
		p.target = target
		p.cutAll()
	})
}

// Stall holds back all bytes and hang-ups until Resume, like a dead network.
func (p *Proxy) Stall() { p.update(func() { p.stalled = true }) }

// Resume ends a stall.
func (p *Proxy) Resume() { p.update(func() { p.stalled = false }) }

// SetTamper installs f, or with nil removes it. Calls to f never overlap.
func (p *Proxy) SetTamper(f Tamper) { p.update(func() { p.tamper = f }) }

// SetRequestTamper is SetTamper for chunks on their way to the server.
func (p *Proxy) SetRequestTamper(f Tamper) { p.update(func() { p.requestTamper = f }) }

// Record keeps all traffic from now on.
func (p *Proxy) Record() { p.update(func() { p.recording = true }) }

// Traffic returns one entry for each connection so far, empty unless recorded.
func (p *Proxy) Traffic() (all []Traffic) {
	p.update(func() {
		for _, l := range p.links {
			all = append(all, Traffic{slices.Clip(l.traffic.ToServer), slices.Clip(l.traffic.ToClient)})
		}
	})
	return all
}

// Connections counts the connections so far.
func (p *Proxy) Connections() (n int) {
	p.update(func() { n = len(p.links) })
	return n
}

func (p *Proxy) cutAll() {
	for _, l := range p.links {
		l.close()
	}
}

func (l *link) close() {
	if !l.cut {
		l.cut = true
		_, _ = l.client.Close(), l.server.Close()
	}
}

func (p *Proxy) connect(client net.Conn) *link {
	p.mu.Lock()
	defer p.mu.Unlock()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		_ = client.Close()
		return nil
	}
	l := &link{number: len(p.links), client: client, server: server}
	p.links = append(p.links, l)
	return l
}

func (p *Proxy) pump(l *link, from, to net.Conn) {
	defer p.update(l.close)
	buf := make([]byte, 64<<10)
	for offset := int64(0); ; {
		n, readErr := from.Read(buf)
		keep := p.admit(l, to == l.client, offset, buf[:n])
		if _, err := to.Write(buf[:keep]); err != nil || readErr != nil || keep < n {
			return
		}
		offset += int64(n)
	}
}

// admit waits out a stall and returns how much of chunk may pass.
func (p *Proxy) admit(l *link, toClient bool, offset int64, chunk []byte) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.stalled && !l.cut {
		p.changed.Wait()
	}
	record, tamper := &l.traffic.ToServer, p.requestTamper
	if toClient {
		record, tamper = &l.traffic.ToClient, p.tamper
	}
	if tamper != nil && !l.cut {
		chunk = chunk[:max(0, min(len(chunk), tamper(l.number, offset, chunk)))]
	}
	if p.recording {
		*record = append(*record, chunk...)
	}
	return len(chunk)
}

// FailAfter lets n more bytes through to clients, then cuts every connection
// until SetTamper(nil). The returned function waits for the first cut.
func (p *Proxy) FailAfter(n int) (wait func(T)) {
	var failed atomic.Bool
	p.SetTamper(func(_ int, _ int64, chunk []byte) int {
		keep := min(n, len(chunk))
		n -= keep
		if keep < len(chunk) {
			failed.Store(true)
		}
		return keep
	})
	return func(t T) {
		t.Helper()
		WaitTrue(t, "the link to be cut", failed.Load)
	}
}

// WaitConnections waits for n more connections. A client's next connection
// shows that it has dealt with all that the one before brought.
func (p *Proxy) WaitConnections(t T, n int) {
	t.Helper()
	want := p.Connections() + n
	WaitTrue(t, "a new connection", func() bool { return p.Connections() >= want })
}
