#include <fmt/core.h>

#include <algorithm>

#include "policies/yaml.h"

namespace tandem::policies::yaml {
namespace {

std::string describe(const Node& node) {
  switch (node.type) {
    case Node::Type::Scalar: return in_quotes(node.scalar);
    case Node::Type::List: return node.children.empty() ? "an empty list" : "a list";
    case Node::Type::Map: return "a map";
    case Node::Type::Null: break;
  }
  return "an empty value";
}

}  // namespace

void Node::fail(std::string_view cause) const { throw BadInput(where(), cause); }

void Node::mismatch(std::string_view wanted) const {
  const std::string subject = key.empty() ? "expected" : printable(key) + " must be";
  fail(fmt::format("{} {}, not {}", subject, wanted, describe(*this)));
}

void Node::expect_keys(const Names& known) const {
  if (type != Type::Map) mismatch("a map of 'key: value' lines");
  for (const Node& child : children) expect_known("key", child.key, known, child.where());
}

const Node* Node::find(std::string_view wanted_key) const {
  const auto child = std::ranges::find(children, wanted_key, &Node::key);
  return child == children.end() ? nullptr : &*child;
}

const Node& Node::at(std::string_view required_key) const {
  const Node* child = find(required_key);
  if (child == nullptr) fail(fmt::format("the key '{}' is missing", required_key));
  return *child;
}

const std::string& Node::text(std::string_view wanted) const {
  if (type != Type::Scalar) mismatch(wanted);
  return scalar;
}

std::span<const Node> Node::list(std::string_view wanted) const {
  if (type != Type::List) mismatch(wanted);
  return children;
}

std::span<const Node> Node::one_or_more() const {
  if (type == Type::Scalar) return {this, 1};
  if (type != Type::List || children.empty()) mismatch("a name or a list of names");
  return children;
}

Node scalar(std::string text, const std::string& source) {
  return {.type = Node::Type::Scalar,
          .scalar = std::move(text),
          .source = std::make_shared<const std::string>(source)};
}

}  // namespace tandem::policies::yaml
