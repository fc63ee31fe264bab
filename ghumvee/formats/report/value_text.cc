#include "ghumvee/formats/report/value_text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <span>

#include "broker/codec.h"
#include "broker/window.h"

namespace tandem::report {
namespace {

using broker::Format;
using broker::Kind;

struct Flag {
  uint32_t bits;
  std::string_view name;
  uint32_t field = 0;  // If set, `bits` is one of the values of these bits.
};

// A flag that includes another comes before it.
constexpr auto kOpenFlags = std::to_array<Flag>({
    {O_RDONLY, "O_RDONLY", O_ACCMODE},
    {O_WRONLY, "O_WRONLY", O_ACCMODE},
    {O_RDWR, "O_RDWR", O_ACCMODE},
    {O_CREAT, "O_CREAT"},
    {O_EXCL, "O_EXCL"},
    {O_NOCTTY, "O_NOCTTY"},
    {O_TRUNC, "O_TRUNC"},
    {O_APPEND, "O_APPEND"},
    {O_NONBLOCK, "O_NONBLOCK"},
    {O_SYNC, "O_SYNC"},
    {O_DSYNC, "O_DSYNC"},
    {O_ASYNC, "O_ASYNC"},
    {O_DIRECT, "O_DIRECT"},
    {0100000, "O_LARGEFILE"},
    {O_TMPFILE, "O_TMPFILE"},
    {O_DIRECTORY, "O_DIRECTORY"},
    {O_NOFOLLOW, "O_NOFOLLOW"},
    {O_NOATIME, "O_NOATIME"},
    {O_CLOEXEC, "O_CLOEXEC"},
    {O_PATH, "O_PATH"},
});

constexpr auto kProtections = std::to_array<Flag>({
    {PROT_NONE, "PROT_NONE", ~0U},
    {PROT_READ, "PROT_READ"},
    {PROT_WRITE, "PROT_WRITE"},
    {PROT_EXEC, "PROT_EXEC"},
    {PROT_GROWSDOWN, "PROT_GROWSDOWN"},
});

constexpr auto kMapFlags = std::to_array<Flag>({
    {MAP_SHARED, "MAP_SHARED", MAP_TYPE},
    {MAP_PRIVATE, "MAP_PRIVATE", MAP_TYPE},
    {MAP_SHARED_VALIDATE, "MAP_SHARED_VALIDATE", MAP_TYPE},
    {MAP_FIXED, "MAP_FIXED"},
    {MAP_ANONYMOUS, "MAP_ANONYMOUS"},
    {MAP_32BIT, "MAP_32BIT"},
    {MAP_GROWSDOWN, "MAP_GROWSDOWN"},
    {MAP_DENYWRITE, "MAP_DENYWRITE"},
    {MAP_LOCKED, "MAP_LOCKED"},
    {MAP_NORESERVE, "MAP_NORESERVE"},
    {MAP_POPULATE, "MAP_POPULATE"},
    {MAP_STACK, "MAP_STACK"},
    {MAP_HUGETLB, "MAP_HUGETLB"},
    {MAP_FIXED_NOREPLACE, "MAP_FIXED_NOREPLACE"},
});

std::string hex(uint64_t value) { return value == 0 ? "0" : fmt::format("{:#x}", value); }

std::string flags_text(std::span<const Flag> known, uint64_t value) {
  std::string text;
  uint64_t unnamed = value;
  for (const Flag& flag : known) {
    const bool is_set =
        flag.field != 0 ? (value & flag.field) == flag.bits : (unnamed & flag.bits) == flag.bits;
    if (!is_set) continue;
    text += fmt::format("|{}", flag.name);
    unnamed &= ~uint64_t{flag.bits};
  }
  if (unnamed != 0 || text.empty()) text += "|" + hex(unnamed);
  return text.substr(1);
}

// As an argument, a signal without a name is just a number.
std::string signal_text(int64_t number) {
  const int signal = static_cast<int>(number);
  const bool has_name = signal == number && sigabbrev_np(signal) != nullptr;
  return has_name ? signal_name(signal) : std::to_string(number);
}

std::string host_text(int family, const void* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, address, text.data(), text.size());
  return text.data();
}

}  // namespace

std::string scalar_text(const broker::Arg& arg, uint64_t word) {
  if (arg.kind == Kind::Address || arg.kind == Kind::Range) return address_text(word);
  const auto number = static_cast<int64_t>(word);
  if (arg.kind == Kind::Fd && number == AT_FDCWD) return "AT_FDCWD";
  const uint64_t bits = arg.kind == Kind::Int ? static_cast<uint32_t>(word) : word;
  switch (arg.format) {
    case Format::Hex: return hex(bits);
    case Format::Octal: return fmt::format("{:#o}", bits);
    case Format::Signal: return signal_text(number);
    case Format::OpenFlags: return flags_text(kOpenFlags, bits);
    case Format::Protection: return flags_text(kProtections, bits);
    case Format::MapFlags: return flags_text(kMapFlags, bits);
    case Format::Decimal: break;
  }
  return std::to_string(number);
}

std::string address_text(uint64_t portable) {
  if (portable == 0) return "NULL";
  if (!broker::kPortableWindow.contains(portable)) return hex(portable);
  return fmt::format("window+{:#x}", portable - broker::kPortableWindow.start);
}

std::string socket_address_text(std::string_view bytes, Focus focus) {
  const auto family = broker::read_as<sa_family_t>(bytes);
  if (family == AF_INET && bytes.size() >= sizeof(sockaddr_in)) {
    const auto address = broker::read_as<sockaddr_in>(bytes);
    return fmt::format("{}:{}", host_text(AF_INET, &address.sin_addr), ntohs(address.sin_port));
  }
  if (family == AF_INET6 && bytes.size() >= offsetof(sockaddr_in6, sin6_scope_id)) {
    const auto address = broker::read_as<sockaddr_in6>(bytes);
    const std::string scope =
        address.sin6_scope_id == 0 ? "" : fmt::format("%{}", address.sin6_scope_id);
    return fmt::format("[{}{}]:{}", host_text(AF_INET6, &address.sin6_addr), scope,
                       ntohs(address.sin6_port));
  }
  if (bytes.size() < sizeof family) return quoted(bytes, focus);

  const std::string_view rest = bytes.substr(sizeof family);
  focus.index -= std::min(focus.index, sizeof family);
  if (family != AF_UNIX) return fmt::format("family {} {}", family, quoted(rest, focus));
  if (rest.starts_with('\0')) return "unix:@" + quoted(rest.substr(1), focus);
  return "unix:" + quoted(rest.substr(0, rest.find('\0')), focus);
}

std::string errno_name(int error) {
  const char* name = strerrorname_np(error);
  return name != nullptr ? name : std::to_string(error);
}

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal);
}

}  // namespace tandem::report
