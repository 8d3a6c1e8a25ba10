#include "daemon/yaml.h"

#include <yaml-cpp/eventhandler.h>

#include <set>
#include <sstream>

#include "formats/io.h"
#include "kernels/core/bytes.h"
#include "kernels/core/text.h"

namespace hartley::yaml {
namespace {

constexpr size_t kLongestFile = size_t{4} << 20;
// With every alias counted as what it stands for.
constexpr uint64_t kMostValues = 200'000;
constexpr uint64_t kBytesPerValue = 256;

// Sizes a document up before it is built. A few aliases can stand for more than memory holds.
class Census final : public YAML::EventHandler {
 public:
  uint64_t values = 0;
  int first_line = 0;

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(mark, sizes_[anchor]);
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                const std::string& text) override {
    add(mark, sizes_[anchor] = 1 + text.size() / kBytesPerValue);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  void add(const YAML::Mark& mark, uint64_t count) {
    if (values == 0) first_line = mark.line + 1;
    if ((values += count) > kMostValues)
      throw YAML::ParserException(mark, "it has too many values");
  }
  void open(const YAML::Mark& mark, YAML::anchor_t anchor) {
    open_.emplace_back(anchor, values);
    add(mark, 1);
  }
  void close() {
    sizes_[open_.back().first] = values - open_.back().second;
    open_.pop_back();
  }

  std::map<YAML::anchor_t, uint64_t> sizes_;
  std::vector<std::pair<YAML::anchor_t, uint64_t>> open_;
};

}  // namespace

Result<std::string> read_file(const std::string& path) {
  HARTLEY_ASSIGN(const auto input, Input::open(path));
  HARTLEY_ASSIGN(const ByteView text, input->peek(kLongestFile + 1));
  if (text.size() <= kLongestFile) return std::string(text_of(text));
  return error(Code::kLimit, "{} is longer than {}", input->name(), format_size(kLongestFile));
}

Status parse(std::string_view text, Text kind,
             const std::function<Status(const YAML::Node&)>& read) {
  // The parser finds empty documents without end behind a stray comma.
  constexpr int kMostEmptyDocuments = 8;
  try {
    std::istringstream stream{std::string(text)};
    YAML::Parser parser(stream);
    Census first;
    parser.HandleNextDocument(first);
    Census rest;
    for (int count = 0; parser.HandleNextDocument(rest); ++count) {
      if (rest.values == 0 && count < kMostEmptyDocuments) continue;
      if (rest.values == 0)
        return error(Code::kUsage,
                     "this is not valid YAML: it has a stray comma or empty documents");
      return error(Code::kUsage, "line {}: the file must be one YAML document", rest.first_line);
    }
    return read(YAML::Load(std::string(text)));
  } catch (const YAML::Exception& failure) {
    return error(Code::kUsage, "line {}: this is not valid YAML{}", failure.mark.line + 1,
                 kind == Text::kSecret ? "" : ": " + printable(failure.msg));
  }
}

Status wrong(const YAML::Node& node, std::string_view key, std::string_view problem) {
  return error(Code::kUsage, "line {}: {}: {}", node.Mark().line + 1, printable(key), problem);
}

Status for_each_entry(const YAML::Node& map, std::string_view name, const EachEntry& each) {
  if (map.IsNull()) return {};
  if (!map.IsMap()) return wrong(map, name, "it must be a mapping of keys to values");
  std::set<std::string> seen;
  for (const auto& entry : map) {
    const std::string& key = entry.first.Scalar();
    if (!seen.insert(key).second) return wrong(entry.first, key, "the key is given twice");
    HARTLEY_TRY(each(entry.first, key, entry.second));
  }
  return {};
}

Result<std::vector<std::string>> texts_of(const YAML::Node& value, std::string_view key,
                                          bool is_list) {
  if (value.IsScalar()) return std::vector{value.Scalar()};
  if (!is_list || !value.IsSequence())
    return wrong(value, key, is_list ? "it must be a list" : "it must be a single value");
  std::vector<std::string> texts;
  for (const auto& item : value) {
    if (!item.IsScalar()) return wrong(item, key, "each item must be text; put it in quotes");
    texts.push_back(item.Scalar());
  }
  return texts;
}

}  // namespace hartley::yaml
