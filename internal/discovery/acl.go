package discovery

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// passwords returns none without a login, and two while the password is being changed.
func (o *Options) passwords() []string {
	switch {
	case o.Username == "":
		return nil
	case o.PreviousPassword == "" || o.PreviousPassword == o.Password:
		return []string{o.Password}
	}
	return []string{o.Password, o.PreviousPassword}
}

func (s *session) logIn() error {
	o := &s.directory.options
	for _, password := range o.passwords() {
		if err := s.conn.AddAuth("digest", []byte(o.Username+":"+password)); err != nil {
			return err
		}
	}
	return nil
}

// aclLeaving gives the login every right, and others only some. With no login, anyone has all.
func (s *session) aclLeaving(others int32) []zk.ACL {
	o := &s.directory.options
	if o.Username == "" {
		return zk.WorldACL(zk.PermAll)
	}
	acl := zk.WorldACL(others)
	for _, password := range o.passwords() {
		acl = append(acl, zk.DigestACL(zk.PermAll, o.Username, password)...)
	}
	return acl
}

func (s *session) acl() []zk.ACL { return s.aclLeaving(zk.PermRead) }

// rootACL lets anyone add a cluster. Deleting a cluster's folder takes a right on the root, which
// others must not have: they could replace the folder of a stopped cluster with their own.
func (s *session) rootACL() []zk.ACL { return s.aclLeaving(zk.PermRead | zk.PermCreate) }

// renewACLs brings the folders, which may date from another password or none, up to date.
func (s *session) renewACLs() error {
	if _, err := s.conn.SetACL(s.folder, s.acl(), anyVersion); err != nil {
		return err
	}
	acl, _, err := s.conn.GetACL(root)
	if err == nil && s.setByANode(acl) {
		_, err = s.conn.SetACL(root, s.rootACL(), anyVersion)
	}
	if errors.Is(err, zk.ErrNoAuth) { // the root is another login's
		return nil
	}
	return err
}

// setByANode tells the root's ACL from one that an administrator or another login has chosen.
func (s *session) setByANode(acl []zk.ACL) bool {
	shared := s.rootACL()[0]
	foreign := func(entry zk.ACL) bool {
		return entry != shared && (entry.Scheme != "digest" || !strings.HasPrefix(entry.ID, s.directory.options.Username+":"))
	}
	return slices.Equal(acl, zk.WorldACL(zk.PermAll)) || slices.Contains(acl, shared) && !slices.ContainsFunc(acl, foreign)
}
