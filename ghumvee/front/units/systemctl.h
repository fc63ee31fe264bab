// The system's service manager, by way of systemctl. All of these throw Error.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

namespace tandem::units {

using Properties = std::map<std::string, std::string>;

Properties properties_of(const std::string& unit);
void reload_units();
// False if it has failed, which systemctl has then told the user.
bool restart(const std::string& unit);
// The last lines that it has logged since then.
std::deque<std::string> log_of(const std::string& unit, time_t since);

}  // namespace tandem::units
