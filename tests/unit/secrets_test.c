/* The secrets are made at run time, so that no scanner finds one here. */
#include "policy/secrets.h"
#include "unit.h"

#define ALNUM "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define ARMOUR(edge)         \
    "-----" edge " RSA PRIV" \
    "ATE KEY-----"

static void append_random(struct buf *out, const char *alphabet, size_t count, uint64_t *random) {
    while (count--)
        buf_append(out, (struct str){alphabet + random_below(random, strlen(alphabet)), 1});
}

/* Puts `secret` at each "§" of `form`, and expects exactly those to be masked. Returns the first finding. */
static struct secret expect_masked(const char *form, struct str secret, bool is_diff) {
    struct buf text = {0}, wanted = {0}, found = {0}, masked = {0};
    struct secret first = {0};
    buf_append_replacing(&text, str_from(form), STR("§"), secret);
    buf_append_replacing(&wanted, str_from(form), STR("§"), STR(SECRET_MASK));
    secrets_find(buf_str(&text), is_diff, &found);
    secrets_mask(buf_str(&text), &found, &masked);
    if (!str_equal(buf_str(&masked), buf_str(&wanted)))
        fail_msg("%s became %.*s", form, (int)masked.len, masked.at);
    if (found.len)
        memcpy(&first, found.at, sizeof first);
    buf_release(&found);
    secrets_find(buf_str(&masked), is_diff, &found);
    assert_int_equal(found.len, 0);
    buf_release(&text);
    buf_release(&wanted);
    buf_release(&masked);
    return first;
}

TEST(random_tokens_of_known_formats_are_masked_wherever_they_stand) {
    static const struct {
        const char *prefix, *alphabet;
        size_t len;
        const char *kind;
    } formats[] = {
        {"AKIA", "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16, "AWS access key"},
        {"ghp_", ALNUM, 36, "GitHub token"},
        {"github_pat_", ALNUM "_", 82, "GitHub token"},
        {"glpat-", ALNUM "_-", 20, "GitLab token"},
        {"sk-", ALNUM, 48, "OpenAI API key"},
        {"sk-proj-", ALNUM "_-", 156, "OpenAI API key"},
        {"sk-ant-api03-", ALNUM "_-", 95, "Anthropic API key"},
        {"AIza", ALNUM "_-", 35, "Google API key"},
        {"xoxb-12-34-", ALNUM, 24, "Slack token"},
        {"hooks.slack.com/services/T1/B2/", ALNUM, 24, "Slack webhook"},
        {"sk_live_", ALNUM, 24, "Stripe key"},
        {"npm_", ALNUM, 36, "npm token"},
        {"pypi-AgE", ALNUM "_-", 150, "PyPI token"},
        {"hf_", ALNUM, 34, "Hugging Face token"},
        {"SG.", ALNUM, 66, "SendGrid API key"},
        {"weir-", "0123456789abcdef", 48, "Weir key"},
        {"eyJabcdefghijkl.eyJabc.", ALNUM "_-", 43, "JSON Web Token"},
    };
    static const char *const forms[] = {"§",           "-§\r\n+§\n", "f(\"a\\n§\")",
                                        "token = '§'", "It is §.",   "x://§@h/?k=§&a"};
    uint64_t random = 1;
    for (size_t round = 0; round < 200 * COUNT_OF(formats); round++) {
        size_t i = round % COUNT_OF(formats);
        struct buf token = {0};
        buf_append(&token, str_from(formats[i].prefix));
        append_random(&token, formats[i].alphabet, formats[i].len, &random);
        const char *form = forms[random_below(&random, COUNT_OF(forms))];
        assert_string_equal(expect_masked(form, buf_str(&token), true).kind, formats[i].kind);
        buf_release(&token);
    }
}

TEST(a_value_is_masked_for_its_name_or_place) {
    static const char *const forms[] = {
        "password = \"§\"",
        "export DB_PASSWORD=§ # x",
        "  client_secret: §",
        "{\"apiKey\": \"§\", \"a\": 1}",
        "\"{\\\"token\\\":\\\"§\\\"}\"",
        "token := `§`",
        "api_key: str = b'§'",
        "char password[] = \"§\";",
        "c['secret'] = '§'",
        "'passwd' => '§',",
        "run --api-key=§ x",
        "/a?access_token=§&b=c",
        "Server=a;Password=§;",
        "postgres://me:§@db:5432/a",
        "-H 'Authorization: Basic §'",
        "set(\"Authorization\", \"Bearer §\")",
        "x-api-key: §",
        "#define API_TOKEN \"§\"",
        "if (password == \"§\")",
        "<password>§</password>",
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        expect_masked(forms[i],
                      STR("q7Rk"
                          "2mZx"
                          "9vLp"),
                      false);
    expect_masked("password = '§'\npassword: §\nPASSWORD=§",
                  STR("hunter"
                      "2"),
                  false);
    expect_masked("password = '§'\nPASSWORD=§\nx://u:§@h",
                  STR("sword"
                      "fish"),
                  false);
    expect_masked("password = '§'\nx://u:§@h",
                  STR("p@55"
                      "w0rd!"),
                  false);
}

TEST(placeholders_lookups_hashes_and_code_are_not_secrets) {
    static const char *const texts[] = {
        "password = os.environ['DB_PASSWORD']",
        "token: ${{ secrets.TOKEN }}",
        "PASSWORD=$DB_PASSWORD2",
        "api_key = \"your-api-key-1\"",
        "api_key = '<key 1>'",
        "f(password=password, token=token2)",
        "password: string;",
        "password: 'Password'",
        "token = lexer.next_token2",
        "secret = sha256(x)",
        "PASSWORD_FIELD = 'user_pw1'",
        "x://user:password@h",
        "x://u:${P}@h",
        "http://h:8080/a@b",
        "\"Authorization\": f\"Bearer {key}\"",
        "\"password=\"+pw1+\"&a\"",
        "max_tokens = 12345678",
        "\"integrity\": \"sha512-q7Rk2mZx9vLpq7Rk2mZx9vLpq7Rk2mZx9vLp==\"",
        "\"js-token\": \"^4.0.0-rc.1\"",
        ("ghp_"
         "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"),
        ("AKIA"
         "IOSFODNN7EXAMPLE"),
        "PWD=/home/a1",
        ("if (line == \"" ARMOUR("BEGIN") "\")\n    return\n"),
        ("password = \"" SECRET_MASK "\""),
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect_masked(texts[i], STR(""), false);
}

TEST(every_line_of_a_private_key_is_masked) {
    static const char *const forms[] = {
        "+" ARMOUR("BEGIN") "\n+§\n+§\n+" ARMOUR("END") "\n+text\n",
        " " ARMOUR("BEGIN") "\r\n Proc-Type: 4,ENCRYPTED\r\n \r\n-§\r\n+§\r\n",
        "@@ -9,3 +9,3 @@ §\n §\n-§\n+§\n " ARMOUR("END") "\n",
        "+++ b/tls.key\n@@ -9 +9 @@ §\n-§\n+§\n",
        "+k = \"" ARMOUR("BEGIN") "\\n\" +\n+  \"§\\n\" +\n+  \"§\\n\" +\n+  \"" ARMOUR("END") "\"\n",
        "+\"private_key\": \"" ARMOUR("BEGIN") "\\n§\\n" ARMOUR("END") "\\n\",\n",
    };
    uint64_t random = 1;
    for (size_t round = 0; round < 600; round++) {
        struct buf line = {0};
        append_random(&line, ALNUM "+/", 64, &random);
        struct secret first = expect_masked(forms[round % COUNT_OF(forms)], buf_str(&line), true);
        assert_string_equal(first.kind, "private key");
        assert_false(first.continues);
        buf_release(&line);
    }
    expect_masked(ARMOUR("BEGIN") "\\n§\\n" ARMOUR("END"), STR(ALNUM "\\n" ALNUM "\\nab=="), false);
    expect_masked(" " ALNUM "\n+" ALNUM "\n -----END CERTIFICATE-----\n", STR(""), true);
}

TEST(nothing_more_is_found_in_a_masked_text) {
    static const char *const pieces[] = {
        "password",
        "TOKEN",
        "Authorization: ",
        "Bearer ",
        "=",
        ": ",
        " = ",
        "\"",
        "'",
        "\\",
        "\\n",
        "\n",
        "\n+",
        " ",
        "://",
        ":",
        "@",
        "&",
        ";",
        ",",
        "-",
        "_",
        ".",
        "/",
        ">",
        "</",
        "[",
        "]",
        "$",
        "a1b2c3d4",
        "word",
        ALNUM,
        "ghp_",
        "sk-",
        "glpat-",
        (ARMOUR("BEGIN")),
        (ARMOUR("END")),
        "\n@@ -1 +1 @@ ",
    };
    for (uint64_t seed = 0; seed < 20000; seed++) {
        uint64_t random = seed;
        struct buf text = {0}, found = {0}, masked = {0};
        for (int i = 0; i < 24; i++)
            buf_append(&text, str_from(pieces[random_below(&random, COUNT_OF(pieces))]));
        secrets_find(buf_str(&text), seed % 2, &found);
        secrets_mask(buf_str(&text), &found, &masked);
        buf_release(&found);
        secrets_find(buf_str(&masked), seed % 2, &found);
        if (found.len)
            fail_msg("Seed %d: %.*s", (int)seed, (int)masked.len, masked.at);
        buf_release(&text);
        buf_release(&masked);
    }
}

TEST(a_list_of_secrets_that_failed_masks_nothing_and_gives_no_text) {
    struct buf found = {.failure = BUF_NO_MEMORY}, out = {0};
    secrets_mask(STR("text"), &found, &out);
    assert_true(out.failure && !out.len);
}
