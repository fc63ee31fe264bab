#include "policies/condition.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/socket.h>

#include <algorithm>

#define CONSTANT(name) \
  { #name, name }

namespace tandem::policies {
namespace {

using broker::Act;

// The kernel makes another socket than these two ask for.
Facts socket_facts(int family, int type_and_flags) {
  constexpr int kTypeBits = 0xf;
  const int type = type_and_flags & kTypeBits;
  return {.family = family == AF_INET && type == SOCK_PACKET ? AF_PACKET : family,
          .type = family == AF_UNIX && type == SOCK_RAW ? SOCK_DGRAM : type};
}

int segment_protection(int flags) {
  return PROT_READ | ((flags & SHM_RDONLY) != 0 ? 0 : PROT_WRITE) |
         ((flags & SHM_EXEC) != 0 ? PROT_EXEC : 0);
}

bool is_among(const std::vector<int>& values, int value) {
  return values.empty() || std::ranges::count(values, value) != 0;
}

}  // namespace

Subject subject_of(const broker::Row& row) {
  if (row.act == Act::OpenFile || row.act == Act::Exec) return Subject::Path;
  if (row.act == Act::MakeSocketPair || row.carried == broker::Carried::Socket)
    return Subject::Socket;
  if (row.act == Act::Map || row.act == Act::Protect || row.act == Act::AttachSegment)
    return Subject::Protection;
  return Subject::None;
}

Facts facts_in(const broker::Row& row, const broker::Arguments& arguments) {
  const auto word = [&arguments](size_t position) { return static_cast<int>(arguments[position]); };
  if (subject_of(row) == Subject::Socket) return socket_facts(word(0), word(1));
  return {.protection = row.act == Act::AttachSegment ? segment_protection(word(2)) : word(2)};
}

bool Condition::holds(const Facts& facts) const {
  if (subject == Subject::Path)
    return paths.match(facts.path) || (!facts.own_path.empty() && paths.match(facts.own_path));
  return is_among(families, facts.family) && is_among(types, facts.type) &&
         (facts.protection & protection) == protection;
}

std::vector<std::pair<std::string_view, Names>> Condition::keys() const {
  std::vector<std::pair<std::string_view, Names>> all{
      {"paths", Names(patterns.begin(), patterns.end())},
      {"families", socket_families().names_of(families)},
      {"types", socket_types().names_of(types)},
      {"protection", protection_names(protection)}};
  std::erase_if(all, [](const auto& key) { return key.second.empty(); });
  return all;
}

Names Constants::names() const {
  Names all;
  for (const Constant& constant : *this) all.push_back(constant.name);
  return all;
}

Names Constants::names_of(const std::vector<int>& values) const {
  Names found;
  for (const int value : values)
    add_once(found, std::ranges::find(*this, value, &Constant::value)->name);
  return found;
}

const Constants& socket_families() {
  static const Constants kFamilies{
      {CONSTANT(AF_UNIX),    CONSTANT(AF_LOCAL),  CONSTANT(AF_INET),    CONSTANT(AF_INET6),
       CONSTANT(AF_NETLINK), CONSTANT(AF_PACKET), CONSTANT(AF_ALG),     CONSTANT(AF_APPLETALK),
       CONSTANT(AF_ATMPVC),  CONSTANT(AF_ATMSVC), CONSTANT(AF_AX25),    CONSTANT(AF_BLUETOOTH),
       CONSTANT(AF_CAIF),    CONSTANT(AF_CAN),    CONSTANT(AF_DECnet),  CONSTANT(AF_IEEE802154),
       CONSTANT(AF_IPX),     CONSTANT(AF_ISDN),   CONSTANT(AF_KCM),     CONSTANT(AF_KEY),
       CONSTANT(AF_LLC),     CONSTANT(AF_MCTP),   CONSTANT(AF_NETROM),  CONSTANT(AF_NFC),
       CONSTANT(AF_PHONET),  CONSTANT(AF_PPPOX),  CONSTANT(AF_QIPCRTR), CONSTANT(AF_RDS),
       CONSTANT(AF_ROSE),    CONSTANT(AF_RXRPC),  CONSTANT(AF_SMC),     CONSTANT(AF_TIPC),
       CONSTANT(AF_VSOCK),   CONSTANT(AF_X25),    CONSTANT(AF_XDP)}};
  return kFamilies;
}

const Constants& socket_types() {
  static const Constants kTypes{{CONSTANT(SOCK_STREAM), CONSTANT(SOCK_DGRAM), CONSTANT(SOCK_RAW),
                                 CONSTANT(SOCK_RDM), CONSTANT(SOCK_SEQPACKET), CONSTANT(SOCK_DCCP),
                                 CONSTANT(SOCK_PACKET)}};
  return kTypes;
}

const Constants& protections() {
  static const Constants kBits{{CONSTANT(PROT_READ), CONSTANT(PROT_WRITE), CONSTANT(PROT_EXEC)}};
  return kBits;
}

Names protection_names(int bits) {
  Names names;
  for (const auto& [name, bit] : protections()) {
    if ((bits & bit) != 0) names.push_back(name);
  }
  return names;
}

}  // namespace tandem::policies
