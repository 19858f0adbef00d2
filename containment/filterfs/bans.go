package filterfs

import (
	"cmp"
	"crypto/rand"

	"io"
	"os"
	"regexp"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"guardfs/containment"
)

// maxJudged bounds the size of a file with a ban.
const maxJudged = 16 << 20

// judge refuses content that the file's ban matches.
func (s *server) judge(name string, content []byte) error {
	ban := s.rules.ban(name)
	if banned, err := regexp.Match(ban.Content, content); banned || err != nil {
		s.explain(name, *ban)
		return unix.EROFS
	}
	return nil
}

// judgeWrite judges what the file would hold after a write. It keeps other
// mounts from writing until unlock, since two harmless writes can add up.
func (s *server) judgeWrite(n *node, data []byte, offset uint64) (unlock func(), err error) {
	end := offset + uint64(len(data))
	if end > maxJudged {
		return nil, unix.EFBIG
	}
	fd, err := containment.Reopen(n.fd, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), n.path)
	var content []byte
	if err = unix.Flock(fd, unix.LOCK_EX); err == nil {
		content, err = readJudged(file)
	}
	if err == nil {
		content = append(content, make([]byte, max(int(end)-len(content), 0))...)
		copy(content[offset:], data)
		err = s.judge(n.path, content)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return func() { file.Close() }, nil
}

// renameByCopy moves a file to a name with a ban. It moves a copy, because the
// file may still be open for writing under its old name, in any mount.
func (s *server) renameByCopy(from *node, oldName string, to *node, newName string, flags uint) error {
	fd, err := containment.OpenBeneath(from.fd, oldName, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	source := os.NewFile(uintptr(fd), oldName)
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	content, err := readJudged(source)
	if err == nil {
		err = s.judge(to.child(newName), content)
	}
	if err != nil {
		return err
	}
	// No mount can write a file of this name at the top.
	top, temp := s.nodes[fuse.FUSE_ROOT_ID].fd, ".guardfs-"+rand.Text()
	if fd, err = containment.OpenBeneath(top, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600); err != nil {
		return err
	}
	copied := os.NewFile(uintptr(fd), temp)
	_, err = copied.Write(content)
	if err = cmp.Or(err, copied.Chmod(info.Mode().Perm()), copied.Close()); err == nil {
		err = unix.Renameat2(top, temp, to.fd, newName, flags)
	}
	if err != nil {
		_ = unix.Unlinkat(top, temp, 0) // the first error is the one to report
		return err
	}
	return unix.Unlinkat(from.fd, oldName, 0)
}

func readJudged(file *os.File) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(file, maxJudged+1))
	if len(content) > maxJudged {
		return nil, unix.EFBIG
	}
	return content, err
}
