// How much it matters that an unlike build makes a call as the recorded one did.
#pragma once

#include <csignal>

#include "broker/questions.h"

namespace tandem::replay {

using broker::Act;
using broker::Trait;

enum class Importance : uint8_t {
  Own,       // It concerns only the caller's memory or signal handling, and is never compared.
  Question,  // About the time or the process, or a wait. Either side may ask more.
  Lookup,    // About a file, or a setting that harms nobody. Likewise.
  Effect,    // Both must make it, in the same order.
};

// Reading and closing a file that was opened read-only is a lookup too, but a row cannot tell that.
Importance importance_of(const broker::Row& row);

// An instruction has raised it.
bool is_fault(const siginfo_t& info);

}  // namespace tandem::replay
