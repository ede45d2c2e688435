#include "policy/personal.h"

#include <ctype.h>

enum {
    MOST_LOCAL_BYTES = 64, /* before an address's @ */
    MOST_IBAN_CHARACTERS = 34,
};

/* Each reader returns the length of what starts its text, or 0. */

static int byte_at(struct str text, size_t at) {
    return at < text.len ? (unsigned char)text.at[at] : 0;
}

static bool is_one_of(int byte, const char *bytes) {
    return byte && strchr(bytes, byte);
}

/* Of a letter or a digit: ASCII, or one of the alphabets that take two bytes. Other scripts put no space
 * before an address. */
static size_t letter_len(struct str text, size_t at) {
    int byte = byte_at(text, at);
    return isalnum(byte) ? 1 : byte >= 0xC3 && byte <= 0xDF && at + 1 < text.len ? 2 : 0;
}

static size_t read_email(struct str text) {
    size_t at = 0, end = 0, len;
    for (; at < MOST_LOCAL_BYTES && !str_starts_with(str_after(text, at), STR("%40")); at += len)
        if (!(len = letter_len(text, at) + is_one_of(byte_at(text, at), "._%+-'")))
            break;
    struct str rest = str_after(text, at);
    if (!at || !(str_take_prefix(&rest, STR("@")) || str_take_prefix(&rest, STR("%40"))))
        return 0;
    at = text.len - rest.len;
    for (size_t letters = 0, dots = 0; (len = letter_len(text, at) + is_one_of(byte_at(text, at), ".-"));
         at += len) {
        dots += text.at[at] == '.';
        letters = len == 2 || isalpha(byte_at(text, at)) ? letters + 1 : 0;
        end = dots && letters >= 2 ? at + len : end;
    }
    return end;
}

/* In a shape, 9 is a digit and _ is a space, a dot or a hyphen. */
static size_t read_shape(struct str text, const char *shape) {
    size_t at = 0;
    for (int byte; shape[at]; at++) {
        byte = byte_at(text, at);
        if (shape[at] == '9'   ? !isdigit(byte)
            : shape[at] == '_' ? !is_one_of(byte, " .-")
                               : byte != shape[at])
            return 0;
    }
    return isdigit(byte_at(text, at)) ? 0 : at;
}

static size_t read_ssn(struct str text) {
    return read_shape(text, "999_99_9999");
}

static size_t read_phone(struct str text) {
    static const char *const shapes[] = {"999_999_9999",  "(999) 999_9999", "(999)999_9999", "9_999_999_9999",
                                         "999_9999_9999", "09999 999999",   "09_99_99_99_99"};
    size_t end = 0, digits = 0;
    if (text.at[0] != '+') {
        for (size_t i = 0; i < COUNT_OF(shapes) && !end; i++)
            end = read_shape(text, shapes[i]);
        return end;
    }
    for (size_t at = 1; digits < 15 && at <= end + 3; at++) {
        if (isdigit(byte_at(text, at))) {
            digits++;
            end = at + 1;
        } else if (!digits || !is_one_of(byte_at(text, at), " .-()")) {
            break;
        }
    }
    return digits >= 8 ? end : 0;
}

/* The longest run of 13 to 19 digits that ends a group, and passes Luhn's check. */
static size_t read_card(struct str text) {
    size_t end = 0;
    int sums[2] = {0}; /* with the even places doubled, and with the odd */
    if (text.at[0] < '2' || text.at[0] > '6')
        return 0;
    for (size_t at = 0, digits = 0; digits < 19 && isdigit(byte_at(text, at));) {
        int digit = text.at[at++] - '0';
        sums[digits % 2] += 2 * digit - (digit > 4 ? 9 : 0);
        sums[++digits % 2] += digit;
        if (digits >= 13 && sums[digits % 2] % 10 == 0 && !isalnum(byte_at(text, at)))
            end = at;
        at += is_one_of(byte_at(text, at), " -");
    }
    return end;
}

static unsigned iban_step(unsigned rest, int byte) {
    return (isdigit(byte) ? rest * 10 + (unsigned)(byte - '0') : rest * 100 + (unsigned)(byte - 'A' + 10)) %
           97;
}

static size_t read_iban(struct str text) {
    size_t end = 0;
    unsigned rest = 0;
    if (!isupper(byte_at(text, 0)) || !isupper(byte_at(text, 1)) || !isdigit(byte_at(text, 2)) ||
        !isdigit(byte_at(text, 3)))
        return 0;
    for (size_t at = 4, count = 4; count < MOST_IBAN_CHARACTERS;) {
        at += byte_at(text, at) == ' ';
        if (!isdigit(byte_at(text, at)) && !isupper(byte_at(text, at)))
            break;
        unsigned whole = rest = iban_step(rest, text.at[at++]);
        for (size_t i = 0; i < 4; i++)
            whole = iban_step(whole, text.at[i]);
        end = ++count >= 15 && whole == 1 && !isalnum(byte_at(text, at)) ? at : end;
    }
    return end;
}

static size_t read_ip(struct str text) {
    size_t at = 0;
    for (int part = 0; part < 4; part++) {
        if (part && byte_at(text, at++) != '.')
            return 0;
        int value = 0;
        size_t start = at;
        for (; at < start + 4 && isdigit(byte_at(text, at)); at++)
            value = 10 * value + text.at[at] - '0';
        if (at == start || at == start + 4 || value > UINT8_MAX)
            return 0;
    }
    return byte_at(text, at) == '.' && isdigit(byte_at(text, at + 1)) ? 0 : at;
}

static const struct {
    size_t (*read)(struct str text);
    struct str mask;
} kinds[] = {
    {read_email, STR_INIT("[email]")}, {read_card, STR_INIT("[card]")}, {read_iban, STR_INIT("[iban]")},
    {read_ssn, STR_INIT("[ssn]")},     {read_ip, STR_INIT("[ip]")},     {read_phone, STR_INIT("[phone]")},
};

/* A tool's arguments are JSON within a string, so its escapes are still there. */
static bool follows_escape(struct str text, size_t at) {
    return (byte_at(text, at - 2) == '\\' && is_one_of(byte_at(text, at - 1), "nrtbf")) ||
           (byte_at(text, at - 6) == '\\' && byte_at(text, at - 5) == 'u');
}

/* Not the middle of a word, nor the fraction of a number. */
static bool may_start(struct str text, size_t at) {
    int byte = byte_at(text, at), before = byte_at(text, at - 1);
    return (letter_len(text, at) || is_one_of(byte, "+(")) &&
           (!isalnum(before) || follows_escape(text, at)) &&
           !(before == '.' && isdigit(byte) && isdigit(byte_at(text, at - 2)));
}

void personal_mask(struct str text, struct buf *out) {
    size_t copied = 0;
    for (size_t at = 0, len; at < text.len; at += len ? len : 1) {
        len = 0;
        if (!may_start(text, at))
            continue;
        for (size_t i = 0; i < COUNT_OF(kinds) && !len; i++) {
            if ((len = kinds[i].read(str_after(text, at)))) {
                buf_append(out, (struct str){text.at + copied, at - copied});
                buf_append(out, kinds[i].mask);
                copied = at + len;
            }
        }
    }
    buf_append(out, str_after(text, copied));
}
