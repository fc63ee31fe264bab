// Turns what exec has left into replicas: each moved to its window, with IP-MON and rewritten code.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ghumvee/core/space/address_space.h"

namespace tandem::space {

struct LoadSettings {
  broker::ProcessState shared{};  // What does not differ between replicas.
  bool wants_key = true;
  bool guards_key = true;
  bool shuffles = false;
  bool has_common_data = false;
  bool leaves_to_kernel = false;
  Span kept_free;  // A feature's part of the window, below the executable.
};

struct LoadedProgram {
  [[nodiscard]] const LoadedProgram& of(const Twin& twin) const {
    return own.empty() ? *this : own.at(twin.replica.index);
  }

  std::shared_ptr<AddressSpace> space;
  uint64_t entry = 0;  // Portable, like the next.
  uint64_t stack_pointer = 0;
  std::vector<std::pair<std::string, Span>> objects;  // The executable, then its loader.
  Span vdso;
  bool has_fixed_code = false;
  bool has_writable_code = false;
  std::vector<std::string> unshuffled;    // Files that are too large or too strictly aligned.
  std::map<std::string, size_t> gadgets;  // How many remain, by file.
  std::vector<LoadedProgram> own;         // By replica, if each has its own layout.
};

// The crew must be stopped at the end of its execs. `space` is null if a replica has died.
LoadedProgram load_program(const Crew& crew, const LoadSettings& settings,
                           image::CodeFiles& code_files);

}  // namespace tandem::space
