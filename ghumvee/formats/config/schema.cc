
#include "policies/schema.h"

#include <nlohmann/json.hpp>

#include "ghumvee/formats/config/options.h"

namespace tandem::config {
namespace {

namespace schema = policies::schema;
using schema::described;
using schema::Json;

Json value_of(const Option& option) {
  if (option.schema != nullptr) return option.schema();
  switch (option.type) {
    case Option::Type::Integer: return schema::integer(option.range);
    case Option::Type::Size: return {{"type", {"integer", "string"}}};
    case Option::Type::Choice: return schema::choice(option.choices);
    case Option::Type::Duration: return schema::duration();
    case Option::Type::Boolean: return {{"enum", {true, false, "on", "off", "yes", "no"}}};
    case Option::Type::List: return {{"anyOf", {schema::text(), schema::list(schema::text())}}};
    default: return schema::text();
  }
}

}  // namespace

std::string config_schema() {
  Json command = schema::list({{"type", {"string", "number", "boolean"}}});
  command["minItems"] = 1;
  Json properties{{"command", described("The program and its arguments", command)}};
  for (const Option& option : options()) {
    if (option.is_for_tests) continue;
    properties[std::string(option.key)] = described(option.help, value_of(option));
  }
  return schema::document("tandem config", properties, Json::object());
}

}  // namespace tandem::config
