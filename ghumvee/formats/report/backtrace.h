// The stack of a stopped task, with symbols.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tandem::report {

struct Frame {
  std::string function;  // Empty if no symbol covers it.
  std::string file;      // Without its folder. Empty if the address is in none.
  std::string text;      // For people, with offsets and the line.
  uint64_t offset = 0;   // Into the function.
};

// Reads a word of the replica's memory; false if it cannot.
using WordReader = std::function<bool(uint64_t address, uint64_t& word)>;

// A replay's files have no path. This opens one by its name in the maps, or returns -1.
using FileOpener = std::function<int(std::string_view name)>;

// Innermost first. The task had `maps` in /proc/PID/maps, and may be gone by now. `is_wild` says
// that it has just jumped to where no code is.
std::vector<Frame> frames_of(pid_t tid, std::string maps, const user_regs_struct& registers,
                             const WordReader& read_word, const FileOpener& open_file = {},
                             bool is_wild = false);

// One numbered line for each.
std::vector<std::string> lines_of(const std::vector<Frame>& frames);
// Whether such a line is about code in a file, and so reads the same in every run.
bool names_place(std::string_view line);

// An address in each frame's code, innermost first. This looks up no symbols.
std::vector<uint64_t> frame_addresses(pid_t tid, const user_regs_struct& registers,
                                      const WordReader& read_word);

}  // namespace tandem::report
