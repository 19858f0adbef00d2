package sandbox

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// abi holds one calling convention's system call numbers. A 64-bit process can
// use its machine's 32-bit convention too, so the filter covers them all.
type abi struct {
	arch       uint32
	ioctl      []uint32
	keyring    []uint32 // add_key, request_key, keyctl
	socket     uint32
	socketcall []uint32 // its arguments are in memory, where a filter cannot look
}

const (
	x32Bit       = 0x40000000
	ioUringSetup = 425 // on every machine; a ring can open sockets unseen
)

func abis(goarch string) []abi {
	switch goarch {
	case "amd64", "386":
		return []abi{
			{unix.AUDIT_ARCH_X86_64, []uint32{16, 514}, []uint32{248, 249, 250}, 41, nil},
			{unix.AUDIT_ARCH_I386, []uint32{54}, []uint32{286, 287, 288}, 359, []uint32{102}},
		}
	case "arm64", "arm":
		return []abi{
			{unix.AUDIT_ARCH_AARCH64, []uint32{29}, []uint32{217, 218, 219}, 198, nil},
			{unix.AUDIT_ARCH_ARM, []uint32{54}, []uint32{309, 310, 311}, 281, nil},
		}
	case "riscv64":
		return []abi{{unix.AUDIT_ARCH_RISCV64, []uint32{29}, []uint32{217, 218, 219}, 198, nil}}
	}
	return nil
}

// Offsets in struct seccomp_data. An argument's low half comes first on these
// machines, and the kernel ignores the high half of the ones checked here.
const (
	dataNumber = 0
	dataArch   = 4
	dataArg0   = 16
	dataArg1   = 24
)

type program []unix.SockFilter

func load(offset uint32) program {
	return program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func verdict(k uint32) program { return program{{Code: unix.BPF_RET | unix.BPF_K, K: k}} }

func refuse(errno unix.Errno) program { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when appends body, to be run if the loaded word is one of values. Every body
// ends in a verdict.
func (p program) when(body program, values ...uint32) program {
	for i, value := range values {
		jump := unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: uint8(len(values) - 1 - i)}
		if i == len(values)-1 {
			jump.Jf = uint8(len(body))
			return append(append(p, jump), body...)
		}
		p = append(p, jump)
	}
	return p
}

// filter refuses typing into a terminal and the kernel's keyrings, and, if any
// socket families are given, all the others.
func filter(conventions []abi, families []uint32) program {
	allow := verdict(unix.SECCOMP_RET_ALLOW)
	ioctl := append(load(dataArg1).when(refuse(unix.EPERM), unix.TIOCSTI, unix.TIOCLINUX), allow...)
	socket := append(load(dataArg0).when(allow, families...), refuse(unix.EACCES)...)
	p := load(dataArch)
	for _, c := range conventions {
		body := append(load(dataNumber), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: ^uint32(x32Bit)})
		body = body.when(ioctl, c.ioctl...).when(refuse(unix.ENOSYS), c.keyring...)
		if families != nil {
			body = body.when(socket, c.socket).when(refuse(unix.ENOSYS), append(c.socketcall, ioUringSetup)...)
		}
		p = p.when(append(body, allow...), c.arch)
	}
	return append(p, refuse(unix.ENOSYS)...)
}

// socketFamilies lists those that the plan allows, or nil for all.
func socketFamilies(p plan) []uint32 {
	switch {
	case !p.NoNet:
		return nil
	case p.Backend == Landlock:
		return []uint32{unix.AF_UNIX, unix.AF_NETLINK}
	}
	// A network namespace holds these in. It does not hold AF_VSOCK.
	return []uint32{unix.AF_UNIX, unix.AF_NETLINK, unix.AF_INET, unix.AF_INET6}
}

func applySeccomp(p plan) error {
	conventions := abis(runtime.GOARCH)
	if conventions == nil {
		return fmt.Errorf("no system call table for %s", runtime.GOARCH)
	}
	return filter(conventions, socketFamilies(p)).install()
}

// install puts the filter on the calling thread.
func (p program) install() error {
	prog := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	// Without SPEC_ALLOW, kernels before 5.16 slow every filtered process down.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&prog)))
	if errno != 0 {
		return errno
	}
	return nil
}
