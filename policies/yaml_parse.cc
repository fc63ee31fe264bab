// Builds Nodes from yaml-cpp's events. Its own tree would accept duplicate keys and cycles.
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/node.h>  // Or clang-tidy takes parser.h's Node for the one here.
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "policies/text_file.h"
#include "policies/yaml.h"

namespace tandem::policies::yaml {
namespace {

using Type = Node::Type;

// Bounds on the tree with its aliases expanded.
constexpr size_t kMaxTreeBytes = 16 << 20;
constexpr size_t kMaxDepth = 16;
constexpr size_t kMaxKeys = 256;

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const std::string& source)
      : source_(std::make_shared<const std::string>(source)) {}

  void read(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(*this)) {
    }
  }

  [[nodiscard]] int last_scalar_line() const { return last_scalar_line_; }

  Node take_root() {
    if (!root_) throw BadInput({*source_, 1}, "there is nothing in it but blanks and comments");
    return std::move(*root_);
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // On a stray token such as a comma, yaml-cpp reports empty documents for ever.
    if (mark.pos == document_start_) start(Type::Null, mark).fail("not valid YAML: stray text");
    document_start_ = mark.pos;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!open_.empty()) finish(start(Type::Null, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node node = start(Type::Scalar, mark, tag);
    if (value.find('\0') != std::string::npos) node.fail("text cannot hold a NUL character");
    node.scalar = value;
    last_scalar_line_ = node.line;
    finish(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Node alias = start(Type::Null, mark);
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end()) alias.fail("an alias cannot stand inside what it refers to");
    Node copy = copy_of(target->second, alias);
    copy.line = alias.line;
    finish(std::move(copy), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(start(Type::List, mark, tag), anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(start(Type::Map, mark, tag), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;  // Of a map, while it waits for the value.
  };

  [[nodiscard]] Node start(Type type, const YAML::Mark& mark, std::string_view tag = "") const {
    Node node{.type = type, .source = source_, .line = mark.line + 1};
    const bool standard = tag.size() <= 1 || tag.starts_with("tag:yaml.org,2002:");
    if (!standard || tag.ends_with(":binary")) {
      node.fail(fmt::format("the tag {} has no meaning here", in_quotes(tag)));
    }
    return node;
  }

  static void check_depth(size_t depth, const Node& culprit) {
    if (depth > kMaxDepth) culprit.fail(fmt::format("nested more than {} levels deep", kMaxDepth));
  }

  Node copy_of(const Node& original, const Node& culprit) {
    std::vector<std::pair<const Node*, size_t>> pending{{&original, open_.size()}};
    while (!pending.empty()) {
      const auto [node, depth] = pending.back();
      pending.pop_back();
      check_depth(depth, culprit);
      copied_bytes_ += sizeof(Node) + node->scalar.size() + node->key.size();
      if (copied_bytes_ > kMaxTreeBytes) culprit.fail("its aliases expand to too much data");
      for (const Node& child : node->children) pending.emplace_back(&child, depth + 1);
    }
    return original;
  }

  void open(Node node, YAML::anchor_t anchor) {
    check_depth(open_.size() + 1, node);
    open_.push_back({std::move(node), anchor, std::nullopt});
  }

  void close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    if (done.node.type == Type::Map) expand_merge_key(done.node);
    finish(std::move(done.node), done.anchor);
  }

  // `<<: *other` supplies the keys that the map lacks.
  static void expand_merge_key(Node& map) {
    const auto entry = std::ranges::find(map.children, "<<", &Node::key);
    if (entry == map.children.end()) return;
    const Node merged = std::move(*entry);
    map.children.erase(entry);
    for (const Node& other : merged.type == Type::List ? merged.list() : std::span(&merged, 1)) {
      if (other.type != Type::Map) other.mismatch("a map to merge");
      for (const Node& child : other.children) {
        if (map.find(child.key) == nullptr) add_entry(map, child);
      }
    }
  }

  static void add_entry(Node& map, Node entry) {
    if (const Node* first = map.find(entry.key)) {
      entry.fail(fmt::format("duplicate key {}, first given on line {}", in_quotes(entry.key),
                             first->line));
    }
    if (map.children.size() == kMaxKeys) entry.fail("too many keys in one map");
    map.children.push_back(std::move(entry));
  }

  void finish(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = copy_of(node, node);
    if (open_.empty()) {
      if (root_) node.fail("a second YAML document starts here; a file holds one");
      root_ = std::move(node);
      return;
    }
    Collection& parent = open_.back();
    if (parent.node.type == Type::List) {
      parent.node.children.push_back(std::move(node));
    } else if (!parent.key) {
      if (node.type != Type::Scalar) node.mismatch("a name as the key");
      parent.key = std::move(node);
    } else {
      node.key = std::move(parent.key->scalar);
      node.line = parent.key->line;
      parent.key.reset();
      add_entry(parent.node, std::move(node));
    }
  }

  std::shared_ptr<const std::string> source_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::optional<Node> root_;
  size_t copied_bytes_ = 0;
  int document_start_ = -1;
  int last_scalar_line_ = 1;
};

// yaml-cpp decodes UTF-16 by itself, but takes no lone CR for a line break, and takes some
// control characters for the end of the text.
std::string normalised(std::string_view text, const std::string& source) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) return std::string(text);
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at).starts_with("\r\n")) continue;
    const char c = text[at] == '\r' ? '\n' : text[at];
    if (static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t') {
      throw BadInput({source, line_at(result, at)},
                     fmt::format("not YAML text: it holds the byte {}", in_quotes({&c, 1})));
    }
    result += c;
  }
  // It also overlooks an unclosed quote if the text ends with a line break.
  return result + (result.ends_with('\n') ? "#" : "\n#");
}

// yaml-cpp blames an unclosed quote on the end of the text. Parsing again with the quote closed
// shows the line on which it opens.
int line_of_open_quote(const std::string& text) {
  int line = 1;
  for (const char quote : {'"', '\''}) {
    TreeBuilder builder("");
    try {
      builder.read(text + quote);
    } catch (const std::runtime_error&) {
      // The text is broken anyway; what matters is how far the builder came.
    }
    line = std::max(line, builder.last_scalar_line());
  }
  return line;
}

BadInput syntax_error(const YAML::Exception& error, const std::string& text,
                      const std::string& source) {
  if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
    return {{source, line_of_open_quote(text)}, "not valid YAML: this quote is never closed"};
  }
  const int last_line = std::max(1, line_at(text, text.size()) - 1);
  const int line = std::clamp(error.mark.line + 1, 1, last_line);
  std::istringstream lines(text);
  std::string culprit;
  for (int i = 0; i < line; ++i) std::getline(lines, culprit);
  if (culprit.find('\t') < culprit.find_first_not_of(" \t")) {
    return {{source, line}, "not valid YAML: indent with spaces, not tabs"};
  }
  if (const size_t at = text.find(":\xc2\xa0"); at != std::string::npos) {
    return {{source, line_at(text, at)}, "not valid YAML: a no-break space follows the colon"};
  }
  return {{source, line},
          fmt::format("not valid YAML: {} at {}", printable(error.msg), in_quotes(culprit))};
}

}  // namespace

Node parse(std::string_view text, const std::string& source) {
  expect_within_limit(text, source);
  const std::string clean = normalised(text, source);
  TreeBuilder builder(source);
  try {
    builder.read(clean);
  } catch (const YAML::Exception& error) {
    throw syntax_error(error, clean, source);
  }
  return builder.take_root();
}

Node parse_file(const std::string& path, const Location& named_at) {
  return parse(read_text_file(path, named_at), path);
}

}  // namespace tandem::policies::yaml
