package discovery

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	root = "/trawl"

	anyVersion = -1

	callTimeout = 5 * time.Second
)

var errLost = errors.New("the connection was lost")

// session is one connection to ZooKeeper, and what has been read through it.
type session struct {
	directory *Directory
	conn      *zk.Conn
	folder    string
	names     []string
	members   map[string]Member
	awaited   map[string]Member // known from before, and yet to register again
	watched   map[string]bool   // the paths whose watch has not fired
	written   []byte            // this process's entry, once it is there
	overdue   *time.Timer

	mu    sync.Mutex
	fired []string
	lost  bool
}

func (d *Directory) connect() (s *session, err error) {
	s = &session{
		directory: d, folder: path.Join(root, d.options.Cluster),
		members: map[string]Member{}, watched: map[string]bool{},
	}
	s.conn, _, err = zk.Connect(d.options.Servers, d.options.SessionTimeout,
		zk.WithHostProvider(new(hosts)), zk.WithEventCallback(s.hear), // the channel of events drops some
		zk.WithLogger(slog.NewLogLogger(d.options.Logger.Handler(), slog.LevelDebug)))
	return s, err
}

// hear runs on the client's goroutines, and must not block.
func (s *session) hear(event zk.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case event.Type != zk.EventSession:
		s.fired = append(s.fired, event.Path)
	case event.State == zk.StateDisconnected || event.State == zk.StateExpired:
		s.lost = true
	default:
		return
	}
	s.directory.rouse()
}

// promptly ends the session if some calls take long, as the client's take no deadline. A
// server that is starting may accept a connection, and then neither answer nor close it.
func (s *session) promptly(calls func() error) error {
	s.overdue = time.AfterFunc(callTimeout, s.conn.Close)
	err := calls()
	if !s.overdue.Stop() {
		return fmt.Errorf("there was no answer in %v", callTimeout)
	}
	return err
}

// refresh writes what has changed here, and reads what has changed there.
func (s *session) refresh() error {
	s.mu.Lock()
	fired, lost := s.fired, s.lost
	s.fired = nil
	s.mu.Unlock()
	if lost {
		return errLost
	}
	for _, changed := range fired {
		delete(s.watched, changed)
	}
	if err := s.read(); err != nil {
		return err
	}
	self, ok := s.directory.registered()
	if !ok {
		return nil
	}
	err := s.write(self)
	if errors.Is(err, zk.ErrNoAuth) {
		return fmt.Errorf("%s is closed to this node; check cluster.auth: %w", s.folder, err)
	}
	return err
}

func (s *session) read() error {
	if !s.watched[s.folder] {
		names, err := s.list()
		if err != nil {
			return err
		}
		maps.DeleteFunc(s.members, func(name string, _ Member) bool { return !slices.Contains(names, name) })
		s.names, s.watched[s.folder] = names, true
	}
	for _, name := range s.names {
		entry := path.Join(s.folder, name)
		if s.watched[entry] {
			continue
		}
		text, _, _, err := s.conn.GetW(entry)
		if err != nil && !errors.Is(err, zk.ErrNoNode) {
			return err
		}
		if err == nil {
			s.watched[entry] = true
		}
		if s.overdue.Stop() { // each member costs a round trip, so a large, distant cluster takes long
			s.overdue.Reset(callTimeout)
		}
		delete(s.members, name)
		if m, err := decode(text); err == nil && m.Name == name {
			s.members[name] = m
		}
	}
	return nil
}

// list returns the names in the cluster's folder, and watches it even if it is absent.
func (s *session) list() ([]string, error) {
	for {
		names, _, _, err := s.conn.ChildrenW(s.folder)
		if !errors.Is(err, zk.ErrNoNode) {
			return names, err
		}
		if exists, _, _, err := s.conn.ExistsW(s.folder); !exists {
			return nil, err
		}
	}
}

func (s *session) write(self Member) error {
	if s.written == nil || s.claims(self) {
		return s.enter(self)
	}
	text, err := encode(self)
	if _, listed := s.members[self.Name]; err != nil || listed && bytes.Equal(text, s.written) {
		return err
	}
	s.written = text
	_, err = s.conn.Set(path.Join(s.folder, self.Name), text, anyVersion)
	return err
}

// enter makes this process's entry. The folder's version is a lock that nobody can
// leave held: of those who choose a shard or claim a store at one moment, all but one choose again.
func (s *session) enter(self Member) error {
	if err := s.makeFolder(); err != nil {
		return err
	}
	for {
		steps, text, shard, err := s.entrySteps(self)
		if err != nil {
			return err
		}
		switch _, err := s.conn.Multi(steps...); {
		case err == nil:
			s.written = text
			s.directory.admitted = self.Stores != nil
			s.directory.assign(shard)
			return nil
		case !errors.Is(err, zk.ErrBadVersion):
			return err
		}
	}
}

func (s *session) entrySteps(self Member) (steps []any, text []byte, shard int, err error) {
	version := int32(anyVersion)
	if self.Shard == AnyShard || s.claims(self) {
		_, folder, err := s.conn.Get(s.folder)
		if err != nil {
			return nil, nil, 0, err
		}
		clear(s.watched)
		if err := s.read(); err != nil {
			return nil, nil, 0, err
		}
		version = folder.Version
	}
	if s.claims(self) {
		if err := s.checkStore(self); err != nil {
			return nil, nil, 0, err
		}
	}
	if self.Shard == AnyShard {
		self.Shard = emptiestShard(self, s.members)
	}
	entry := path.Join(s.folder, self.Name)
	steps = []any{&zk.SetDataRequest{Path: s.folder, Version: version}}
	if _, left := s.members[self.Name]; left { // by an earlier session, which would take it along
		steps = append(steps, &zk.DeleteRequest{Path: entry, Version: anyVersion})
	}
	text, err = encode(self)
	steps = append(steps, &zk.CreateRequest{Path: entry, Data: text, Acl: s.acl(), Flags: zk.FlagEphemeral})
	return steps, text, self.Shard, err
}

func (s *session) makeFolder() error {
	if _, err := s.conn.Create(root, nil, 0, s.rootACL()); !madeOrThere(err) {
		return err
	}
	if _, err := s.conn.Create(s.folder, nil, 0, s.acl()); !madeOrThere(err) {
		return err
	}
	if s.directory.options.Username == "" {
		return nil
	}
	return s.renewACLs()
}

// madeOrThere passes a refusal too: an administrator may have made the node for us.
func madeOrThere(err error) bool {
	return err == nil || errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrNoAuth)
}

// hosts takes the servers in turn by their names, which each dial looks up anew. The
// client's own provider looks them up once, and gives up if any one is missing.
type hosts struct {
	servers []string
	tries   int
}

func (h *hosts) Init(servers []string) error {
	h.servers = servers
	return nil
}

func (h *hosts) Len() int { return len(h.servers) }

func (h *hosts) Next() (server string, triedAll bool) {
	turn := h.tries % len(h.servers)
	h.tries++
	return h.servers[turn], turn == 0 && h.tries > 1
}

func (h *hosts) Connected() {}
