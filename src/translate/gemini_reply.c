/* Gemini's replies, to the neutral form. */
#include "translate/block.h"

/* A signature on text is optional, and would come to the client as reasoning after the answer. It is let go.
 */
static void hear_part(struct interpreter *interpreter, const struct json *part) {
    const struct json *call = JSON_GET(part, "functionCall");
    hear_text(interpreter, json_is(JSON_GET(part, "thought"), JSON_TRUE) ? BLOCK_REASONING : BLOCK_TEXT,
              json_escaped(JSON_GET(part, "text")));
    if (JSON_GET(part, "inlineData"))
        interpreter->problem = "answered with media, which the client's dialect has no place for";
    if (!call)
        return;
    struct block *block =
        hear_call(interpreter, 0, json_escaped(JSON_GET(call, "id")), json_escaped(JSON_GET(call, "name")),
                  json_escaped(JSON_GET(part, "thoughtSignature")));
    hear_input(interpreter, block, JSON_GET(call, "args"));
    hear_end_of_block(interpreter);
}

void gemini_listen(struct interpreter *interpreter, const struct json *message) {
    if (message->type == JSON_ARRAY)
        JSON_EACH (chunk, message)
            gemini_listen(interpreter, chunk);
    const struct json *candidate = json_first(JSON_GET(message, "candidates"));
    JSON_EACH (part, JSON_GET(JSON_GET(candidate, "content"), "parts"))
        hear_part(interpreter, part);

    struct str reason = json_escaped(JSON_GET(candidate, "finishReason"));
    if (JSON_GET(JSON_GET(message, "promptFeedback"), "blockReason") ||
        str_is_among(reason, "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY "
                             "IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION MODEL_ARMOR"))
        interpreter->stop = STOP_FILTERED;
    else if (str_equal(reason, STR("MAX_TOKENS")))
        interpreter->stop = STOP_LENGTH;
    else if (str_equal(reason, STR("MALFORMED_FUNCTION_CALL")))
        interpreter->problem = "stopped because its model wrote a malformed function call";
    else if (reason.len && !str_equal(reason, STR("STOP")))
        interpreter->problem = "gave up before its answer was complete";
}
