// Finds the file that a path means to a replica. The replica itself opens the folders, so its root,
// its working directory and its rights apply. It holds them until the call is over, so that no link
// or folder that changes meanwhile can lead the call to another file than the one that was judged.
#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "ghumvee/core/lockstep/judge.h"

namespace tandem::lockstep {

// Thrown where the call fails before it has run.
struct Failure {
  int error;
};

// A path, and how a call reads it.
struct Way {
  int start = AT_FDCWD;
  std::string path;
  bool follows = true;  // A link at its end.
  // The call works on an entry of a folder, so slashes at the end do not lead into that entry.
  bool names_entry = false;
  uint64_t resolve = 0;  // As openat2 takes it.
};

// A spelling of the same file that nobody else can redirect.
struct Place {
  int folder = AT_FDCWD;
  std::string name;
  // The name is the link of procfs to a descriptor, and must be followed.
  bool is_held_file = false;
  std::optional<struct stat> status;  // Null if nothing is there yet.
  Facts facts;
};

class Resolver {
 public:
  explicit Resolver(const Judge& judge) : judge_(judge), tracee_(judge.twin.tracee) {}

  // The path in an argument, from the descriptor before it if there is one.
  [[nodiscard]] Way way_at(size_t position) const;
  Place find(Way way);

  // Both give a descriptor that the replica keeps until `let_go`.
  int hold(const Way& way, uint64_t flags = O_PATH);
  // It gets a higher number, since an open must return the lowest that is free.
  int make_way(int held);
  void let_go();

  // Null where the replica has no procfs, as in a jail.
  [[nodiscard]] std::optional<Place> place_of(int fd) const;
  [[nodiscard]] Facts facts_behind(const std::string& link) const;

  // Both put an argument into the replica's scratch memory, and give its address. They overwrite
  // nothing that an open, a rename or a link has staged there.
  uint64_t stage(const std::string& path, size_t ordinal = 0);
  uint64_t stage(const open_how& how);

 private:
  [[nodiscard]] uint64_t room() const;
  [[nodiscard]] Facts facts_for(std::string path) const;
  [[nodiscard]] Place entry_in(int folder, const std::string& name) const;
  void check_link(int folder, const struct stat& link) const;
  void close(int held);

  const Judge& judge_;
  tracee::Tracee& tracee_;
  std::vector<int> held_;
};

}  // namespace tandem::lockstep
