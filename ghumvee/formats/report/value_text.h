// Numbers, flags and addresses as a man page would spell them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "broker/argument.h"
#include "ghumvee/formats/report/text.h"

namespace tandem::report {

// An argument that is not a pointer to a buffer, as it is compared.
std::string scalar_text(const broker::Arg& arg, uint64_t word);

// "window+0x1000" for an address inside the replica's window.
std::string address_text(uint64_t portable);

std::string socket_address_text(std::string_view bytes, Focus focus);

// "EPERM", or the number if it has no name.
std::string errno_name(int error);

// "SIGSEGV", or "signal 40" if it has no name.
std::string signal_name(int signal);

}  // namespace tandem::report
