// How long tests run and wait.
#pragma once

#include <chrono>
#include <functional>

namespace tandem::test {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using Duration = std::chrono::milliseconds;

// Whether TANDEM_TEST_FULL=1 asks for the long forms.
bool full_form();

// Picks by `full_form()`.
int short_or_full(int short_value, int full_value);

// How long a server takes load: TANDEM_TEST_SECONDS, or 1, or 60 in the long form.
std::chrono::seconds load_time();

// Whether `condition` comes true within `limit`.
bool eventually(const std::function<bool()>& condition, Duration limit = 20s);

}  // namespace tandem::test
