#include "wire/sse.h"

void sse_reader_init(struct sse_reader *reader, size_t max_block_bytes, struct quota *quota) {
    struct buf bounded = {.ceiling = max_block_bytes, .quota = quota};
    *reader = (struct sse_reader){.block = bounded, .joined = bounded};
}

void sse_reader_fini(struct sse_reader *reader) {
    buf_release(&reader->block);
    buf_release(&reader->joined);
}

/* The length of `text` up to its first CR or LF. */
static size_t line_length(struct str text) {
    /* In steps, so that a long input with only one of the two isn't searched to its end for each line. */
    for (size_t done = 0, step = 512; done < text.len; done += step) {
        size_t len = MIN(step, text.len - done);
        const char *at = text.at + done, *lf = memchr(at, '\n', len);
        const char *cr = memchr(at, '\r', lf ? (size_t)(lf - at) : len);
        if (cr || lf)
            return (size_t)((cr ? cr : lf) - text.at);
    }
    return text.len;
}

static bool read_field(struct str line, struct str name, struct str *value) {
    if (!str_take_prefix(&line, name))
        return false;
    str_take_prefix(&line, STR(" "));
    *value = line;
    return true;
}

static enum sse_step deliver(struct sse_reader *reader, struct sse_block *block) {
    struct str raw = buf_str(&reader->block);
    *block = (struct sse_block){.raw = reader->started ? raw : str_skip_bom(raw), .is_comment = true};
    reader->started = reader->delivered = true;

    size_t data_lines = 0;
    for (struct str rest = block->raw, data; rest.len;) {
        struct str line = str_take_until(&rest, '\n');
        line.len = line_length(line);
        block->is_comment &= line.len == 0 || line.at[0] == ':';
        bool is_error_line = read_field(line, STR("error:"), &data);
        block->is_error |=
            is_error_line || (read_field(line, STR("event:"), &data) && str_equal(data, STR("error")));
        if (!is_error_line && !read_field(line, STR("data:"), &data))
            continue;
        if (++data_lines == 2)
            buf_append(&reader->joined, block->data);
        if (data_lines >= 2) {
            buf_append(&reader->joined, STR("\n"));
            buf_append(&reader->joined, data);
        }
        block->data = data_lines == 1 ? data : buf_str(&reader->joined);
    }
    return reader->block.failure || reader->joined.failure ? SSE_TOO_BIG : SSE_BLOCK;
}

/* Nearly every event is one data line that arrives whole, and that needs no copy. */
static bool read_in_place(struct str *input, struct sse_block *block) {
    size_t len = line_length(*input);
    if (!str_starts_with(str_after(*input, len), STR("\n\n")) ||
        !read_field((struct str){input->at, len}, STR("data:"), &block->data))
        return false;
    block->raw = (struct str){input->at, len + 2};
    block->is_comment = block->is_error = false;
    *input = str_after(*input, len + 2);
    return true;
}

enum sse_step sse_read(struct sse_reader *reader, struct str *input, struct sse_block *block) {
    if (reader->delivered) {
        sse_reader_fini(reader);
        reader->line_at = 0;
        reader->delivered = false;
    }
    while (input->len) {
        if (reader->after_cr) {
            reader->after_cr = false;
            str_take_prefix(input, STR("\n"));
            continue;
        }
        if (reader->block.len == 0 && read_in_place(input, block)) {
            reader->started = true;
            return block->raw.len <= reader->block.ceiling ? SSE_BLOCK : SSE_TOO_BIG;
        }

        size_t len = line_length(*input);
        buf_append(&reader->block, (struct str){input->at, len});
        *input = str_after(*input, len);
        if (input->len == 0 || reader->block.failure)
            break;

        bool is_blank = reader->block.len == reader->line_at;
        reader->after_cr = input->at[0] == '\r';
        *input = str_after(*input, 1);
        if (is_blank && reader->block.len == 0)
            continue;
        buf_append(&reader->block, reader->after_cr ? STR("\r\n") : STR("\n"));
        reader->line_at = reader->block.len;
        if (is_blank)
            return deliver(reader, block);
    }
    return reader->block.failure ? SSE_TOO_BIG : SSE_NEED_MORE;
}

bool sse_read_rest(struct sse_reader *reader, struct sse_block *block) {
    if (reader->delivered || reader->block.len == 0)
        return false;
    buf_append(&reader->block, reader->block.len == reader->line_at ? STR("\n") : STR("\n\n"));
    return deliver(reader, block) == SSE_BLOCK;
}

void sse_write_data(struct buf *out, struct str data) {
    while (data.len) {
        size_t len = line_length(data);
        if (len) {
            buf_append(out, STR("data: "));
            buf_append(out, (struct str){data.at, len});
            buf_append(out, STR("\n"));
        }
        data = str_after(data, MIN(len + 1, data.len));
    }
    buf_append(out, STR("\n"));
}
