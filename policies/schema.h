// JSON Schemas for editors, made from the same names and bounds as the readers use.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "policies/values.h"

namespace tandem::policies {

std::string policy_schema();

// The parts that configs share with policies.
namespace schema {

using Json = nlohmann::ordered_json;

Json integer(yaml::Range<uint64_t> range);
Json text();
Json choice(const Names& names);
Json duration();
Json policy_reference();
Json list(Json items);
// An object that allows no other properties.
Json object(Json properties, const Names& required);
Json described(std::string_view description, const Json& value);
// The text of a whole schema, with `version` added to the properties.
std::string document(std::string_view title, const Json& properties, const Json& definitions);

}  // namespace schema
}  // namespace tandem::policies
