// The only C++ in Weir: it walks a document with simdjson On-Demand and lists its values.
//
// On-Demand checks UTF-8 and string ends everywhere, but other syntax only where it is asked to convert a
// value. So this visits every value, and checks numbers, words and escapes itself.
#include <cstdlib>
#include <new>

#include <simdjson.h>

extern "C" {
#include "base/arena.h"
#include "base/json.h"
#include "base/utf8.h"
}

namespace od = simdjson::ondemand;

static_assert(BUF_PADDING >= simdjson::SIMDJSON_PADDING, "buffers must be padded for simdjson");

// Scratch space that a larger document needed is given back at the next small one.
constexpr size_t KEPT_TEXT_BYTES = 4 << 20;

struct json_reader {
    od::parser parser;
    od::document document;
    json *values = nullptr;
    size_t count = 0, capacity = 0;
    arena names{}; // the unescaped form of names that have escapes

    str text{};
    json_limits limits{};
    struct fault *fault = nullptr;
};

namespace {

bool malformed(json_reader &reader, const char *where, const char *what) {
    if (!where && reader.document.current_location().get(where))
        where = str_end(reader.text);
    return FAIL(reader.fault, FAULT_BAD_JSON, "The body is not valid JSON: %s near byte %td.", what,
                where - reader.text.at);
}

bool misplaced(json_reader &reader) {
    return malformed(reader, nullptr, "something is missing or misplaced");
}

bool make_room(json_reader &reader) {
    if (reader.count >= reader.limits.values)
        return FAIL(reader.fault, FAULT_BODY_TOO_LARGE, "The body holds more than %zu JSON values.",
                    reader.limits.values);
    if (reader.count < reader.capacity)
        return true;
    size_t capacity = reader.capacity ? reader.capacity * 2 : 256;
    void *values = realloc(reader.values, capacity * sizeof(json));
    if (!values)
        return FAIL_NO_MEMORY(reader.fault);
    reader.values = static_cast<json *>(values);
    reader.capacity = capacity;
    return true;
}

// `end` is the start of a token, so only white space lies between it and the token before.
const char *back_over_space(const char *end) {
    while (end[-1] == ' ' || end[-1] == '\n' || end[-1] == '\r' || end[-1] == '\t')
        end--;
    return end;
}

bool is_number(const char *at, const char *end) {
    auto take = [&](char a, char b) { return at < end && (*at == a || *at == b) && ++at; };
    auto take_digits = [&] {
        const char *first = at;
        while (at < end && *at >= '0' && *at <= '9')
            at++;
        return at > first;
    };
    take('-', '-');
    if (!take('0', '0') && !take_digits())
        return false;
    if (take('.', '.') && !take_digits())
        return false;
    if (take('e', 'E') && (take('+', '-'), !take_digits()))
        return false;
    return at == end;
}

bool read_scalar(json_reader &reader, od::value &value, json &out, const char *end) {
    out.raw = str_between(out.raw.at, back_over_space(end));
    auto is_word = [&](const char *word, json_type type) {
        out.type = type;
        return str_equal(out.raw, str_from(word));
    };
    bool valid;
    switch (out.raw.at[0]) {
    case '"':
        out.type = JSON_STRING;
        valid = !value.get_raw_json_string().error();
        break;
    case 'n':
        valid = is_word("null", JSON_NULL);
        break;
    case 't':
        valid = is_word("true", JSON_TRUE);
        break;
    case 'f':
        valid = is_word("false", JSON_FALSE);
        break;
    default:
        out.type = JSON_NUMBER;
        valid = is_number(out.raw.at, str_end(out.raw));
    }
    return valid || malformed(reader, out.raw.at, "a value is missing or misspelt");
}

bool read_name(json_reader &reader, json &out, const char *name) {
    const char *colon = back_over_space(out.raw.at) - 1;
    out.start = name - 1;
    out.key = str_between(name, back_over_space(colon) - 1);
    if (!memchr(out.key.at, '\\', out.key.len))
        return true;

    buf plain{};
    json_unescape(&plain, out.key);
    out.key = arena_keep(&reader.names, &plain);
    return out.key.at || FAIL_NO_MEMORY(reader.fault);
}

bool read_value(json_reader &reader, od::value &value, const char *name, size_t depth);

// `Source` is a value, or the document itself.
template <typename Source>
bool read_members(json_reader &reader, Source &source, bool is_object, size_t depth) {
    if (is_object) {
        od::object object;
        if (source.get_object().get(object))
            return misplaced(reader);
        for (auto member : object) {
            if (member.error())
                return misplaced(reader);
            od::field &field = member.value_unsafe();
            if (!read_value(reader, field.value(), field.key().raw(), depth))
                return false;
        }
        return true;
    }
    od::array array;
    if (source.get_array().get(array))
        return misplaced(reader);
    for (auto element : array) {
        if (element.error())
            return misplaced(reader);
        if (!read_value(reader, element.value_unsafe(), nullptr, depth))
            return false;
    }
    return true;
}

// Completes the newest value, which is an object or an array at `depth`.
template <typename Source> bool read_container(json_reader &reader, Source &source, size_t depth) {
    if (depth > reader.limits.depth)
        return FAIL(reader.fault, FAULT_BAD_JSON, "The body's JSON is nested more than %zu deep.",
                    reader.limits.depth);
    size_t index = reader.count - 1;
    bool is_object = reader.values[index].raw.at[0] == '{';
    if (!read_members(reader, source, is_object, depth + 1))
        return false;

    // Stopping at the last token also keeps On-Demand from running past its index.
    const char *next = str_end(reader.text);
    bool is_last = reader.document.current_location().get(next) != simdjson::SUCCESS;
    if (is_last != (depth == 1))
        return malformed(reader, next, is_last ? "a bracket is not closed" : "there is more after the end");

    json &out = reader.values[index];
    out.type = is_object ? JSON_OBJECT : JSON_ARRAY;
    out.raw = str_between(out.raw.at, back_over_space(next));
    out.size = static_cast<uint32_t>(reader.count - index);
    return true;
}

json *add_value(json_reader &reader, const char *at) {
    if (!make_room(reader))
        return nullptr;
    json *value = &reader.values[reader.count++];
    *value = json{{at, 0}, {nullptr, 0}, at, 1, JSON_NULL};
    return value;
}

bool read_value(json_reader &reader, od::value &value, const char *name, size_t depth) {
    std::string_view token = value.raw_json_token();
    json *out = add_value(reader, token.data());
    if (!out || (name && !read_name(reader, *out, name)))
        return false;
    if (token[0] == '{' || token[0] == '[')
        return read_container(reader, value, depth);
    return read_scalar(reader, value, *out, token.data() + token.size());
}

const char *describe(simdjson::error_code error) {
    switch (error) {
    case simdjson::UTF8_ERROR:
        return "it is not UTF-8";
    case simdjson::UNESCAPED_CHARS:
        return "a string holds a raw control character, such as a line break";
    case simdjson::UNCLOSED_STRING:
        return "a string is not closed";
    default:
        return simdjson::error_message(error);
    }
}

bool read_document(json_reader &reader) {
    str text = reader.text, trimmed = str_trim(text);
    if (trimmed.len == 0 || (trimmed.at[0] != '{' && trimmed.at[0] != '['))
        return FAIL(reader.fault, FAULT_BAD_JSON, "The body is %s.",
                    trimmed.len ? "not a JSON object" : "empty");

    simdjson::error_code error =
        reader.parser.iterate(text.at, text.len, text.len + BUF_PADDING).get(reader.document);
    if (error == simdjson::MEMALLOC)
        return FAIL_NO_MEMORY(reader.fault);
    if (error)
        return FAIL(reader.fault, FAULT_BAD_JSON, "The body is not valid JSON: %s.", describe(error));
    if (const char *escape = json_find_bad_escape(text))
        return malformed(reader, escape, "there is an unknown escape");
    if (trimmed.at[trimmed.len - 1] != (trimmed.at[0] == '{' ? '}' : ']'))
        return malformed(reader, str_end(trimmed), "it does not end in its closing bracket");
    return add_value(reader, trimmed.at) && read_container(reader, reader.document, 1);
}

} // namespace

json_reader *json_reader_new() {
    return new (std::nothrow) json_reader;
}

void json_reader_free(json_reader *reader) {
    if (!reader)
        return;
    arena_release(&reader->names);
    free(reader->values);
    delete reader;
}

const json *json_read(json_reader *reader, str text, json_limits limits, struct fault *fault) {
    if (reader->parser.capacity() > KEPT_TEXT_BYTES && text.len < KEPT_TEXT_BYTES) {
        reader->parser = od::parser();
        free(reader->values);
        reader->values = nullptr;
        reader->capacity = 0;
    }
    arena_release(&reader->names);
    reader->count = 0;
    reader->text = text;
    reader->limits = limits;
    reader->fault = fault;
    return read_document(*reader) ? reader->values : nullptr;
}

bool utf8_is_valid(str text) {
    return simdjson::validate_utf8(text.at, text.len);
}
