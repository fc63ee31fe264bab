#include "tests/differential/scene.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/landlock.h>
#include <mqueue.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <set>

#include "broker/window.h"
#include "ghumvee/platform/base/error.h"
#include "tests/differential/arena.h"

namespace tandem::differential {
namespace {

using broker::kPageBytes;

constexpr std::string_view kText = "what was there before the first call";
constexpr int kFirstNew = 3;

// No call gets these: the scene's own copy of a descriptor, and its other end.
constexpr int own(int fd) { return fd + 100; }
constexpr int far(int fd) { return fd + 150; }

int move_to(int number, long fd) {
  checked(dup2(static_cast<int>(checked(fd, "set the scene")), number), "set the scene");
  close(static_cast<int>(fd));
  return number;
}

void put_text(int fd) { checked(write(fd, kText.data(), kText.size()), "fill the scene"); }

void await_input(int fd) {
  pollfd wanted{fd, POLLIN, 0};
  checked(poll(&wanted, 1, -1), "fill the scene");
}

const sockaddr* generic(const void* address) { return static_cast<const sockaddr*>(address); }

int on_loopback(int type, in_port_t port = 0) {
  const int fd = socket(AF_INET, type, 0);
  const sockaddr_in address{AF_INET, port, {htonl(INADDR_LOOPBACK)}, {}};
  if (bind(fd, generic(&address), sizeof address) == 0) return fd;
  close(fd);
  return -1;
}

void open_pair(int number, int type) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends.data()), "set the scene");
  move_to(number, ends[0]);
  put_text(move_to(far(number), ends[1]));
}

void send_descriptor(int socket, int fd) {
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
  iovec body{const_cast<char*>(kText.data()), kText.size()};
  const msghdr message{nullptr, 0, &body, 1, control.data(), control.size(), 0};
  *CMSG_FIRSTHDR(&message) = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof fd);
  checked(sendmsg(socket, &message, 0), "fill the scene");
}

void open_files() {
  checked(mkdir("folder", 0700) | mkdir("folder/inner", 0700) | symlink("file", "link") |
              symlink("missing", "dangling") | mknod("secret", S_IFREG, 0),
          "set the scene");
  put_text(move_to(kFile, open("file", O_RDWR | O_CREAT, 0600)));
  lseek(kFile, 5, SEEK_SET);
  fsetxattr(kFile, "user.a", kText.data(), kText.size(), 0);
  move_to(kReadOnly, open("file", O_RDONLY));
  put_text(move_to(kLog, open("log", O_WRONLY | O_CREAT | O_APPEND, 0600)));
  move_to(kFolder, open("folder", O_RDONLY));
  move_to(kPathOnly, open("file", O_PATH));
  put_text(move_to(kMemory, memfd_create("memory", MFD_ALLOW_SEALING)));
  for (const int number : {kPipeIn, kPipeOut}) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_NONBLOCK), "set the scene");
    put_text(ends[1]);
    move_to(number, ends[number == kPipeOut]);
    move_to(far(number), ends[number != kPipeOut]);
  }
}

void open_devices() {
  move_to(kNull, open("/dev/null", O_RDWR));
  move_to(kZero, open("/dev/zero", O_RDWR));
  move_to(kRandom, open("/dev/urandom", O_RDONLY));
  unlockpt(move_to(kMaster, posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK)));
  move_to(kTerminal, ioctl(kMaster, TIOCGPTPEER, O_RDWR | O_NONBLOCK));
  ioctl(kTerminal, TIOCSCTTY, 0);
}

void open_events(const Belongings& belongings) {
  move_to(kEvent, eventfd(3, EFD_NONBLOCK));
  move_to(kTimer, timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK));
  epoll_event watched{EPOLLIN, {.u64 = 7}};
  epoll_ctl(move_to(kEpoll, epoll_create1(0)), EPOLL_CTL_ADD, kPipeIn, &watched);
  const sigset_t none{};
  move_to(kSignals, signalfd(-1, &none, SFD_NONBLOCK));
  inotify_add_watch(move_to(kNotify, inotify_init1(IN_NONBLOCK)), "file", IN_ATTRIB);
  fchmod(kFile, 0600);
  move_to(kProcess, syscall(SYS_pidfd_open, getpid(), 0));

  // A kernel may lack these two.
  mq_attr limits{0, 4, 64, 0, {}};
  const int queue =
      mq_open(belongings.queue_name.c_str(), O_RDWR | O_CREAT | O_NONBLOCK, 0600, &limits);
  if (queue >= 0) mq_send(move_to(kQueue, queue), kText.data(), kText.size(), 2);
  const uint64_t handled = LANDLOCK_ACCESS_FS_MAKE_SYM;
  const long rules = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
  if (rules >= 0) move_to(kRuleset, rules);
}

std::string digest_of(std::string_view bytes) {
  return fmt::format("{}#{:x}", bytes.size(), std::hash<std::string_view>()(bytes));
}

std::string describe_file(int fd) {
  std::array<char, 32 << 10> bytes;
  const int reader = open(fmt::format("/proc/self/fd/{}", fd).c_str(), O_RDONLY | O_NONBLOCK);
  const ssize_t size = read(reader, bytes.data(), bytes.size());
  close(reader);
  return fmt::format("{} at {}", digest_of({bytes.data(), static_cast<size_t>(std::max(size, 0L))}),
                     lseek(fd, 0, SEEK_CUR));
}

// Datagrams keep their bounds. How a stream falls into reads is chance.
std::string drain(int fd, bool has_bounds) {
  std::string all;
  std::array<char, 32 << 10> bytes;
  for (ssize_t size = 0; (size = read(fd, bytes.data(), bytes.size())) > 0;) {
    all.append(bytes.data(), size);
    if (has_bounds) all += '|';
  }
  return digest_of(all);
}

std::string describe_folder(const std::string& folder) {
  std::set<std::string> lines;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(
           folder, std::filesystem::directory_options::skip_permission_denied)) {
    struct stat status {};
    lstat(entry.path().c_str(), &status);
    lines.insert(fmt::format(" {}:{:o}:{}:{}", entry.path().string().substr(folder.size() + 1, 40),
                             status.st_mode, status.st_nlink, status.st_size));
  }
  std::string text;
  for (const std::string& line : lines) text += line;
  return text;
}

}  // namespace

Belongings::Belongings()
    : folder(std::filesystem::absolute("scene")),
      queue_name(fmt::format("/tandem-scene-{:07}", getpid())),
      free_queue_name(queue_name + "-free"),
      semaphores(checked(semget(IPC_PRIVATE, 2, 0600), "make semaphores")),
      messages(checked(msgget(IPC_PRIVATE, 0600), "make a queue")),
      segment(checked(shmget(IPC_PRIVATE, kPageBytes, 0600), "make a segment")) {
  checked(mkdir(folder.c_str(), 0700), "make a folder");
  const std::array<long, 2> message{1, 2};
  msgsnd(messages, message.data(), sizeof(long), 0);
}

Belongings::~Belongings() {
  semctl(semaphores, 0, IPC_RMID);
  msgctl(messages, IPC_RMID, nullptr);
  shmctl(segment, IPC_RMID, nullptr);
  mq_unlink(queue_name.c_str());
  mq_unlink(free_queue_name.c_str());
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

Scene::Scene(const Belongings& given)
    : belongings(given),
      pages(map_memory((kPages + 2) * kPageBytes, PROT_NONE)
                .subspan(kPageBytes, kPages * kPageBytes)) {
  checked(mprotect(pages.data(), pages.size(), PROT_READ | PROT_WRITE), "set the scene");
  std::ranges::fill(pages, 'p');
  checked(setsid(), "start a session");
  checked(chdir(belongings.folder.c_str()), "enter the scene");
  open_sockets();
  open_files();
  send_descriptor(far(kDatagrams), kReadOnly);
  open_devices();
  open_events(belongings);
  for (const int fd : {kFile, kLog, kMemory, kTcp, kListener, kEvent, kMaster}) dup2(fd, own(fd));
}

// The listener comes first, since it brings the courier.
void Scene::open_sockets() {
  for (int listener = -1; listener < 0;) {
    socklen_t size = sizeof peer;
    getsockname(move_to(far(kUdp), on_loopback(SOCK_DGRAM | SOCK_NONBLOCK)),
                reinterpret_cast<sockaddr*>(&peer), &size);
    listener = on_loopback(SOCK_STREAM | SOCK_NONBLOCK, peer.sin_port);
    if (listener >= 0) checked(listen(move_to(kListener, listener), 8), "listen");
  }
  for (const int client : {far(kTcp), far(kListener)})
    checked(connect(move_to(client, socket(AF_INET, SOCK_STREAM, 0)), generic(&peer), sizeof peer),
            "connect");
  await_input(kListener);
  const int on = 1;
  setsockopt(move_to(kTcp, accept4(kListener, nullptr, nullptr, SOCK_NONBLOCK)), SOL_TCP,
             TCP_NODELAY, &on, sizeof on);
  put_text(far(kTcp));
  await_input(kTcp);
  move_to(kFreshTcp, on_loopback(SOCK_STREAM | SOCK_NONBLOCK));

  sockaddr_in near{};
  socklen_t size = sizeof near;
  getsockname(move_to(kUdp, on_loopback(SOCK_DGRAM | SOCK_NONBLOCK)),
              reinterpret_cast<sockaddr*>(&near), &size);
  checked(connect(kUdp, generic(&peer), sizeof peer), "connect");
  for (int left = 3; left > 0; --left)
    sendto(far(kUdp), kText.data(), kText.size(), 0, generic(&near), sizeof near);
  await_input(kUdp);

  open_pair(kStream, SOCK_STREAM);
  open_pair(kDatagrams, SOCK_DGRAM);
  move_to(kFreshUnix, socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0));
  const sockaddr_un named{AF_UNIX, "socket"};
  checked(bind(move_to(far(kFreshUnix), socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0)),
               generic(&named), sizeof named),
          "bind");
}

std::string Scene::take_new_descriptors() {
  std::string text;
  for (int fd = kFirstNew, flags = 0; fd < kFile && (flags = fcntl(fd, F_GETFD)) >= 0; ++fd)
    text += fmt::format(" made {}:{}:{:o}", fd, flags, fcntl(fd, F_GETFL));
  if (!text.empty()) close_range(kFirstNew, kFile - 1, 0);
  return text;
}

// A call finds out what a page allows, where an access would crash.
std::string Scene::describe_pages() const {
  const int copy = memfd_create("pages", 0);
  std::string text;
  for (size_t at = 0; at < pages.size(); at += kPageBytes) {
    const bool is_readable = pwrite(copy, &pages[at], 1, 0) == 1;
    text += is_readable ? fmt::format(" {:x}", pages[at]) : " -";
    if (is_readable && pread(copy, &pages[at], 1, 0) == 1) text += 'w';
  }
  close(copy);
  return text;
}

std::string Scene::describe() const {
  std::string text = "descriptors";
  for (int fd = kFile; fd < kEndOfDescriptors; ++fd)
    text += fmt::format(" {}:{:o}", fcntl(fd, F_GETFD), fcntl(fd, F_GETFL));
  for (const int fd : {kFile, kLog, kMemory})
    text += fmt::format("\nfile {} {}", fd, describe_file(own(fd)));
  shutdown(own(kTcp), SHUT_WR);
  for (const int fd : {kPipeOut, kStream, kTcp})
    text += fmt::format("\nstream {} {}", fd, drain(far(fd), false));
  for (const int fd : {kDatagrams, kUdp, kFreshUnix})
    text += fmt::format("\ndatagrams {} {}", fd, drain(far(fd), true));
  fcntl(own(kEvent), F_SETFL, O_NONBLOCK);
  return fmt::format("{}\nevents {}\nfolder{}\npages{}\n", text, drain(own(kEvent), true),
                     describe_folder(belongings.folder), describe_pages());
}

}  // namespace tandem::differential
