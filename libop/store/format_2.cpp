#include "libop/store/row_codec.h"
#include "libop/store/segment_format.h"

namespace oprof {
namespace {

class Format2 : public SegmentFormat {
 public:
  explicit Format2(const Database& database) : table_(database) {}

  SegmentHeader header() override {
    auto header = unpack_row<SegmentHeader>(chunk(ChunkKind::kHeader, 0).packed(), header_fields);
    header.replaces = unpack_rows<std::string>(chunk(ChunkKind::kReplaces, 0).packed(), text_field);
    header.extent = unpack_row<SegmentExtent>(chunk(ChunkKind::kExtent, 0).packed(), extent_fields);
    return header;
  }

  std::vector<Event> events(const SegmentExtent& extent) override {
    return changing_table<Event>(ChunkKind::kEvents, extent, event_fields);
  }

  std::vector<Image> images(const SegmentExtent& extent) override {
    return changing_table<Image>(ChunkKind::kImages, extent, image_fields);
  }

  SliceEntry outline(std::uint64_t slice) override {
    return unpack_row<SliceEntry>(chunk(ChunkKind::kOutline, slice).packed(), outline_fields);
  }

  StoredChunk chunk(ChunkKind kind, std::uint64_t index) override {
    return table_.get(kind, index);
  }

 private:
  template <typename Row, typename FieldsOf>
  std::vector<Row> changing_table(ChunkKind kind, const SegmentExtent& extent, FieldsOf fields_of) {
    std::vector<Row> rows;
    for (std::uint64_t part = 1; part <= extent.catalog_parts; ++part) {
      unpack_changes(chunk(kind, part).packed(), rows, fields_of);
    }
    return rows;
  }

  ChunkTable table_;
};

}  // namespace

std::unique_ptr<SegmentFormat> open_format_2(const Database& database) {
  return std::make_unique<Format2>(database);
}

}  // namespace oprof
