package mirror

import (
	"strings"
	"syscall"
	"testing"

	"guardfs/tests/harness"
)

func TestReadOnlyFileIsWritableThroughItsFirstDescriptor(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		w.Python().Eval(`fd = os.open("f", os.O_RDWR | os.O_CREAT, 0o444)
os.write(fd, b"0123456789")
os.ftruncate(fd, 4)
os.pwrite(fd, b"x", 4)
os.fsync(fd)
print(os.pread(fd, 99, 0), oct(os.fstat(fd).st_mode))`).Prints("b'0123x' 0o100444\n")
		w.Holds("f", "0123x")
	})
}

func TestDescriptorOutlivesItsName(t *testing.T) {
	type loss struct {
		script string
		by     place
	}
	const replace = "echo other > t; mv t f"
	harness.Each(t, map[string]loss{
		"unlinked": {"rm f", nil}, "replaced": {replace, nil},
		"unlinked outside": {"rm f", outside}, "replaced outside": {replace, outside},
	}, func(w *harness.World, c loss) {
		// The gate rightly refuses a write to a file that someone else has replaced.
		s := w.Python("--gate", map[bool]string{true: "enforce", false: "off"}[c.by == nil])
		s.Eval(`fd = os.open("f", os.O_RDWR | os.O_CREAT); os.write(fd, b"mine"); inode = os.fstat(fd).st_ino`).OK()
		if c.by == nil {
			s.Eval(`assert os.system("` + c.script + `") == 0`).OK()
		} else {
			c.by.start(w, "sh", "-c", c.script).Wait().OK()
		}
		w.Eventually("no links", func() bool { return s.Eval("print(os.fstat(fd).st_nlink)").OK().Stdout == "0\n" })
		s.Eval(`os.write(fd, b" still!"); os.ftruncate(fd, 10); os.fchmod(fd, 0o600); os.fsync(fd)
st = os.fstat(fd)
print(os.pread(fd, 99, 0), st.st_size, oct(st.st_mode), st.st_ino == inode, open(f"/proc/self/fd/{fd}").read())`).
			Prints("b'mine still' 10 0o100600 True mine still\n")
		// No hidden name stands in for it.
		if c.script == replace {
			w.Sh("ls -A; cat f").Prints("f\nother\n")
		} else {
			w.Sh("ls -A").Prints("")
		}
	})
}

func TestLinksAreRightAndSurviveARemount(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const look = `find . -printf '%p %y %i %n %l\n' | sort`
		s := w.Session()
		s.Sh(`mkdir -p store node_modules/{.bin,a,b}
printf '#!/bin/sh\necho ran\n' > store/tool; chmod +x store/tool
for to in a/tool b/tool b/gone; do ln store/tool node_modules/$to; done; rm node_modules/b/gone
ln -s ../a/tool node_modules/.bin/tool
node_modules/.bin/tool; stat -c %h store/tool node_modules/?/tool`).Prints("ran\n3\n3\n3\n")
		want := w.Sh(look).OK().Stdout
		s.Sh(look).Prints(want)
		s.End()
		w.Guardfs("unmount", w.Workspace).OK()
		w.Session().Sh(look).Prints(want)
	})
}

func TestUnixSocketJoinsTwoSessions(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		server, client := w.Python(), w.Python()
		server.Eval(`import socket; s = socket.socket(socket.AF_UNIX); s.bind("sock"); s.listen()`).OK()
		client.Eval(`import socket; s = socket.socket(socket.AF_UNIX); s.connect("sock"); s.send(b"hello")`).OK()
		server.Eval(`print(s.accept()[0].recv(9))`).Prints("b'hello'\n")
		w.Sh("test -S sock").OK()
		server.Eval(`os.unlink("sock")`).OK()
		w.Lacks("sock")
	})
}

// The kernel finds a listener by inode, and the mount's inodes are its own.
func TestUnixSocketAcrossTheMountFailsLoudly(t *testing.T) {
	harness.Each(t, map[string]pair{"listener inside": {inside, outside}, "listener outside": {outside, inside}}, func(w *harness.World, p pair) {
		p.first.hold(w, `import socket; s = socket.socket(socket.AF_UNIX); s.bind("sock"); s.listen()`)
		p.second.python(w, `import socket; socket.socket(socket.AF_UNIX).connect("sock")`).Wait().FailsWith(syscall.ECONNREFUSED)
	})
}

func TestFIFOJoinsTwoSessions(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		reader, writer := w.Session(), w.Session()
		reader.Sh("mkfifo pipe").OK()
		reader.Begin("cat pipe")
		writer.Sh("echo hello > pipe").OK()
		reader.Finish().Prints("hello\n")
		w.Sh("test -p pipe").OK()
	})
}

func TestBinaryRunsAsSoonAsItIsBuilt(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		s := w.Session()
		s.Sh(`for n in 1 2 3; do
	echo "int main(void) { return $n; }" > main.c
	cc -o prog main.c
	./prog || echo $?
done`).Prints("1\n2\n3\n")
		w.Sh("./prog").Exits(3)
		// A running program's file cannot be written, but can be replaced.
		s.Sh(`cp /bin/sh shell; ./shell -c ': > shell'`).Fails().Says("Text file busy")
		s.Sh(`./shell -c 'cp prog new; mv new shell; ./shell; echo $?'`).Prints("3\n")
		w.Sh("cp /bin/true prog").OK()
		s.Sh("./prog").OK()
	})
}

func TestUnnamedFile(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		s := w.Python()
		s.Eval(`def unnamed(flags):
    fd = os.open(".", os.O_TMPFILE | os.O_RDWR | flags, 0o640)
    os.write(fd, b"draft")
    return fd
def name(fd, path):
    os.link(str(fd), path, src_dir_fd=os.open("/proc/self/fd", os.O_PATH))
fd = unnamed(0)
print(os.pread(fd, 9, 0), os.fstat(fd).st_nlink, os.listdir())`).Prints("b'draft' 0 []\n")
		w.Sh("ls -A").Prints("")
		s.Eval(`name(fd, "f"); os.write(fd, b"!"); print(os.fstat(fd).st_nlink, oct(os.stat("f").st_mode))`).Prints("1 0o100640\n")
		w.Holds("f", "draft!")
		s.Eval(`name(unnamed(os.O_EXCL), "g")`).FailsWith(syscall.ENOENT)
		w.Lacks("g")
	})
}

func TestHolesAreWhereTheDiskHasThem(t *testing.T) {
	harness.Run(t, func(w *harness.World) {
		const look = `import os
fd = os.open("f", os.O_RDONLY)
print(os.lseek(fd, 0, os.SEEK_HOLE), os.lseek(fd, 1 << 20, os.SEEK_DATA), os.lseek(fd, 1 << 30, os.SEEK_HOLE), os.fstat(fd).st_blocks)`
		w.Session().Sh("printf a > f; printf b | dd of=f bs=1M seek=1024 status=none; truncate -s 2G f; sync f").OK()
		want := outside.python(w, look).Wait().OK().Stdout
		if !strings.Contains(want, " 1073741824 ") {
			w.Fatalf("the real file is not sparse: %s", want)
		}
		inside.python(w, look).Wait().Prints(want)
	})
}
