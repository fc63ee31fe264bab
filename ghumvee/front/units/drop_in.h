// The drop-in that runs a unit's own command under tandem, and leaves the rest of the unit alone.
#pragma once

#include <string>

#include "ghumvee/front/units/unit_settings.h"

namespace tandem::units {

struct Protection {
  std::string tandem;
  std::string config;
};

// Throws Error for a unit that tandem cannot stand in for.
std::string drop_in_for(const UnitSettings& unit, const Protection& protection);

}  // namespace tandem::units
