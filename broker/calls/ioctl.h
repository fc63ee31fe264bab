// The requests of ioctl: descriptors, terminals and files.
#pragma once

#include <linux/fs.h>
#include <linux/random.h>
#include <sys/ioctl.h>
#include <sys/types.h>

#include "broker/calls/vocabulary.h"

namespace tandem::broker::calls {

// The kernel's structures. glibc's termios is larger, and its header excludes the kernel's.
using KernelTermios = Opaque<36>;
struct termios2 {  // NOLINT(readability-identifier-naming): TCGETS2 and its kin spell it so.
  Opaque<44> bytes;
};

constexpr Row ioctl_row(uint32_t request, const char* name, Class call_class,
                        Arg argument = unused(), Blocks blocks = Rarely) {
  return call(NAMED(SYS_ioctl), call_class, {fd(), flags(), argument}, blocks)
      .with(Act::DeviceControl)
      .when(1, request, name);
}

// A number in the third argument is a value(): drivers test all 64 bits.
inline constexpr auto kIoctl = std::to_array({
    ioctl_row(NAMED(FIONREAD), Query, out<int>(), Never),
    ioctl_row(NAMED(FIONBIO), Control, in<int>(), Never).with(ChangesFlags),
    ioctl_row(NAMED(FIOCLEX), Control, unused(), Never),
    ioctl_row(NAMED(FIONCLEX), Control, unused(), Never),
    ioctl_row(NAMED(FIOASYNC), Control, in<int>(), Never),

    ioctl_row(NAMED(TCGETS), Query, out<KernelTermios>()),
    ioctl_row(NAMED(TCSETS), Control, in<KernelTermios>()),
    ioctl_row(NAMED(TCSETSW), Control, in<KernelTermios>(), Always),
    ioctl_row(NAMED(TCSETSF), Control, in<KernelTermios>(), Always),
    ioctl_row(NAMED(TCGETS2), Query, out<termios2>()),
    ioctl_row(NAMED(TCSETS2), Control, in<termios2>()),
    ioctl_row(NAMED(TCSETSW2), Control, in<termios2>(), Always),
    ioctl_row(NAMED(TCSETSF2), Control, in<termios2>(), Always),
    ioctl_row(NAMED(TIOCGWINSZ), Query, out<winsize>()),
    ioctl_row(NAMED(TIOCSWINSZ), Control, in<winsize>()),
    ioctl_row(NAMED(TIOCOUTQ), Query, out<int>()),
    ioctl_row(NAMED(TCFLSH), Control, value()),
    ioctl_row(NAMED(TCXONC), Control, value()),
    ioctl_row(NAMED(TCSBRK), Control, value(), Always),
    ioctl_row(NAMED(TCSBRKP), Control, value(), Always),
    ioctl_row(NAMED(TIOCSBRK), Control, unused(), Always),
    ioctl_row(NAMED(TIOCCBRK), Control),
    ioctl_row(NAMED(TIOCGEXCL), Query, out<int>()),
    ioctl_row(NAMED(TIOCEXCL), Control),
    ioctl_row(NAMED(TIOCNXCL), Control),
    ioctl_row(NAMED(TIOCGETD), Query, out<int>()),
    ioctl_row(NAMED(TIOCSETD), System, in<int>()),
    ioctl_row(NAMED(TIOCGDEV), Query, out<unsigned>()),
    ioctl_row(NAMED(TIOCMGET), Query, out<int>()),
    ioctl_row(NAMED(TIOCMSET), Control, in<int>()),
    ioctl_row(NAMED(TIOCMBIS), Control, in<int>()),
    ioctl_row(NAMED(TIOCMBIC), Control, in<int>()),
    ioctl_row(NAMED(TIOCSTI), System)
        .refused(EIO, "it types commands for a shell outside the monitor"),

    ioctl_row(NAMED(TIOCGPGRP), Query, out<pid_t>().pid_at(0)),
    ioctl_row(NAMED(TIOCSPGRP), Process, in<pid_t>().pid_at(0)),
    ioctl_row(NAMED(TIOCGSID), Query, out<pid_t>().pid_at(0)),
    ioctl_row(NAMED(TIOCSCTTY), Process, integer()),
    ioctl_row(NAMED(TIOCNOTTY), Process),

    ioctl_row(NAMED(TIOCGPTN), Query, out<unsigned>()),
    ioctl_row(NAMED(TIOCGPTLCK), Query, out<int>()),
    ioctl_row(NAMED(TIOCSPTLCK), Control, in<int>()),
    ioctl_row(NAMED(TIOCGPKT), Query, out<int>()),
    ioctl_row(NAMED(TIOCPKT), Control, in<int>()),
    ioctl_row(NAMED(TIOCGPTPEER), Filesystem, integer(Format::OpenFlags)),
    ioctl_row(NAMED(TIOCSIG), Signal, signal_number()),

    ioctl_row(NAMED(FICLONE), Filesystem, fd()),
    ioctl_row(NAMED(FICLONERANGE), Filesystem, in<file_clone_range>()),
    ioctl_row(NAMED(FIOQSIZE), Query, out<off_t>()),
    ioctl_row(NAMED(FIGETBSZ), Query, out<int>()),
    // These two are declared with a long, but move an int.
    ioctl_row(NAMED(FS_IOC_GETFLAGS), Query, out<int>()),
    ioctl_row(NAMED(FS_IOC_SETFLAGS), Filesystem, in<int>()),
    ioctl_row(NAMED(FS_IOC_FSGETXATTR), Query, out<fsxattr>()),
    ioctl_row(NAMED(FS_IOC_FSSETXATTR), Filesystem, in<fsxattr>().junk_at(20, 8)),
    ioctl_row(NAMED(BLKGETSIZE64), Query, out<uint64_t>()),
    ioctl_row(NAMED(BLKGETSIZE), Query, out<uint64_t>()),
    ioctl_row(NAMED(BLKSSZGET), Query, out<int>()),
    ioctl_row(NAMED(BLKPBSZGET), Query, out<unsigned>()),
    ioctl_row(NAMED(BLKROGET), Query, out<int>()),
    ioctl_row(NAMED(RNDGETENTCNT), Query, out<int>()),
});

}  // namespace tandem::broker::calls
