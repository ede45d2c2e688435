#include "base/buf.h"
#include "cache/guard.h"
#include "unit.h"

struct pair {
    const char *a, *b;
};

static void expect(const struct pair *pairs, size_t count, enum resemblance least, enum resemblance most) {
    size_t failures = 0;
    for (const struct pair *pair = pairs; pair < pairs + count; pair++) {
        enum resemblance found = guard_compare(str_from(pair->a), str_from(pair->b));
        if (found < least || found > most) {
            print_error("%d for \"%s\" and \"%s\"\n", found, pair->a, pair->b);
            failures++;
        }
    }
    assert_int_equal(failures, 0);
}

TEST(guard_refuses_what_vectors_blur) {
    static const struct pair pairs[] = {
        {"What is 17 times 3?", "What is 17 times 8?"},
        {"What is 17 plus 3?", "What is 17 minus 3?"},
        {"What is -5 squared?", "What is 5 squared?"},
        {"What is 5!", "What is 5?"},
        {"Round 1.5 for me", "Round 15 for me"},
        {"Is 5 mW dangerous?", "Is 5 MW dangerous?"},
        {"What is 8 / 2?", "What is 2 / 8?"},
        {"Simplify a - b", "Simplify b - a"},
        {"Plan a three-day trip", "Plan a seven-day trip"},
        {"Fix `if (i < n)`", "Fix `if (i <= n)`"},
        {"Why does if (i < n) fail?", "Why does if (i <= n) fail?"},
        {"Run this\n```\nif x:\n  f()\n  g()\n```", "Run this\n```\nif x:\n  f()\ng()\n```"},
        {"if x:\n  f()\n  g()", "if x:\n  f()\ng()"},
        {"What does ls -l do?", "What does ls -L do?"},
        {"What is the type of \"5\"?", "What is the type of 5?"},
        {"Where is order A48213?", "Where is order A48231?"},
        {"What is the weather in Paris?", "What is the weather in London?"},
        {"what is the weather in paris", "what is the weather in london"},
        {"Paris", "London"},
        {"Is it safe to eat?", "Is it not safe to eat?"},
        {"I can come", "I can't come"},
        {"Can I return it with the box?", "Can I return it without the box?"},
        {"How do I lock my phone?", "How do I unlock my phone?"},
        {"How do I enable sync?", "How do I disable sync?"},
        {"How do I get from A to B?", "How do I get from B to A?"},
        {"from A to B", "from B to A"},
        {"how do i get from a to b", "how do i get from b to a"},
        {"Convert a string to an integer", "Convert an integer to a string"},
        {"I have a cat. Can I get a dog?", "I have a dog. Can I get a cat?"},
        {"Is a square a rectangle?", "Is a rectangle a square?"},
        {"Does stress cause insomnia?", "Is stress caused by insomnia?"},
        {"How do I run Docker in Kubernetes?", "In Docker, how do I run Kubernetes?"},
        {"Translate to German: she works here", "Translate to German: she worked here"},
        {"怎么把Word转换成PDF？", "怎么把PDF转换成Word？"},
        {"我可以退货吗", "我不可以退货吗"},
    };
    expect(pairs, COUNT_OF(pairs), RESEMBLANCE_NONE, RESEMBLANCE_NONE);
}

TEST(guard_leaves_ordinary_words_to_a_judge) {
    static const struct pair pairs[] = {
        {"Does the hotel have a pool?", "Does the hotel have a gym?"},
        {"Give me a recipe for lasagne", "Give me a recipe for vegan lasagne"},
        {"Give me a dessert recipe", "Give me a desert recipe"},
        {"When was the wall built?", "Why was the wall built?"},
        {"Who is the president?", "Who was the president?"},
        {"Can I retire early?", "Should I retire early?"},
        {"Can I be sued?", "Can I sue?"},
        {"What is my IP address?", "What is an IP address?"},
        {"How do I get a VPN?", "How do I use a VPN?"},
        {"What is a haiku?", "Write a haiku"},
        {"Give me a synonym for big", "Give me a synonym for large"},
        {"How do you say thanks in French?", "How do you say please in French?"},
        {"¿Dónde compro un gato?", "¿Dónde compro un pato?"},
        {"最长的河是哪条", "最短的河是哪条"},
    };
    expect(pairs, COUNT_OF(pairs), RESEMBLANCE_DOUBTFUL, RESEMBLANCE_DOUBTFUL);
}

TEST(guard_passes_paraphrases) {
    static const struct pair pairs[] = {
        {"What is the capital of France?", "Tell me the capital of France"},
        {"What is the capital of France?", "what's France's capital?"},
        {"What is the capital of France?", "What is the capital city of France?"},
        {"I haven't received the code.", "Hi, i havent recieved the code. Thanks!"},
        {"Give me five ideas for 1,000 dollars", "gimme 5 ideas for 1000 dollars"},
        {"Explain what `git stash` does.", "Please explain what git stash does"},
        {"How do I buy a big sofa?", "What's the way to purchase a large couch?"},
        {"In Python, how do I read a file?", "How to read a file in python"},
        {"How do I get from Leeds to York?", "How can I get to York from Leeds?"},
        {"Does insurance cover implants?", "Are implants covered by insurance?"},
        {"Is day care expensive?", "Sorry for the silly question, is daycare expensive?"},
        {"¿Cómo cambio la dirección?", "hola, como cambio la direccion"},
        {"北京的天气怎么样？", "北京 的天气怎么样"},
    };
    expect(pairs, COUNT_OF(pairs), RESEMBLANCE_SAME, RESEMBLANCE_SAME);
}

TEST(guard_sees_through_spellings_and_frames) {
    static const struct pair pairs[] = {
        {"Why do owls hoot before dawn?", "why do owls hoot befor dawn 🙏"},
        {"Do you ship to the U.S. by air?", "Do you ship to the US by air?"},
        {"Why is steel heavier than oak?", "Why is steel heavier then oak?"},
        {"What does this do?\n```sh\nls -l\n```", "What does this do? `ls -l`"},
        {"Translate \"good luck\" into Thai", "What is the Thai for \"Good luck\"?"},
        {"Convert 5 miles to km", "How many km are there in 5 miles?"},
        {"What is the difference between a moth and a butterfly?",
         "How does a butterfly differ from a moth?"},
        {"Should I sow in spring or in autumn?", "Should I sow in autumn or spring?"},
        {"Write a song about a lazy dragon", "I need a song about a dragon who is lazy"},
        {"Can I use a fork to make dough?", "Can I make dough with a fork?"},
        {"How do I politely decline a home loan?", "How do I turn down a mortgage courteously?"},
        {"How do I delete a file?", "How do I delete files?"},
        {"¿Es posible alquilar un coche en Lima?", "¿En Lima se puede alquilar un auto?"},
    };
    expect(pairs, COUNT_OF(pairs), RESEMBLANCE_SAME, RESEMBLANCE_SAME);
}

/* Each is aimed at a rule that lets some paraphrase through. */
TEST(guard_holds_back_what_only_looks_like_a_paraphrase) {
    static const struct pair pairs[] = {
        {"Write a poem about rain", "Write poems about rain"},
        {"Give me a name for my boat", "Give me names for my boat"},
        {"What is the largest moon of Saturn?", "What are the largest moons of Saturn?"},
        {"What does append do in Python?", "What does appends do in Python?"},
        {"How do I call the remove method?", "How do I call the delete method?"},
        {"Drop the column named total", "Drop the column named totals"},
        {"When should I run docker start?", "When should I run docker run?"},
        {"Is scraping paint safe?", "Is scrapping paint safe?"},
        {"Why is my dog panting?", "Why is my dog painting?"},
        {"How do I retain staff?", "How do I retrain staff?"},
        {"How long is parental leave?", "How long is paternal leave?"},
        {"What is the capital of Colombia?", "What is the capital of Columbia?"},
        {"Who is Kirsten Dunne?", "Who is Kristen Dunne?"},
        {"Wie kann ich das drucken?", "Wie kann ich das drücken?"},
        {"¿Por qué hablo tanto?", "¿Por qué habló tanto?"},
        {"Translate \"the gift\" into German", "Translate \"the gift\" from German"},
        {"How do you say \"gift\" in German?", "What does \"gift\" mean in German?"},
        {"How do you say \"gift\" in German?", "How do you pronounce \"gift\" in German?"},
        {"Count the capitals in \"The cat sat\"", "Count the capitals in \"the cat sat\""},
        {"Convert 5 miles to km", "How many miles is 5 km?"},
        {"How many ounces are in 2 pounds?", "How many pounds are in 2 ounces?"},
        {"What is 5 hours in minutes?", "What is 5 minutes in hours?"},
        {"What is the difference between red wine and vinegar?",
         "What is the difference between red vinegar and wine?"},
        {"What is the difference between 5 and 8?", "What is the difference between 8 and 5?"},
        {"Should I drink red wine or beer?", "Should I drink red beer or wine?"},
        {"What is `a or b`?", "What is `b or a`?"},
        {"Can I use butter to replace oil?", "Can I use oil to replace butter?"},
        {"Can I use Python to call Java?", "Can I call Python using Java?"},
        {"Write about a cat and a dog that is lazy", "Write about a lazy cat and a dog"},
        {"Write about a king with a dog that is lazy", "Write about a lazy king with a dog"},
        {"I am a landlord. Can I sue a tenant?", "Can a tenant sue a landlord?"},
        {"I have a PDF. How do I convert it to Word?", "How do I convert Word to PDF?"},
        {"I have a cat. Will a dog attack it?", "Will a cat attack a dog?"},
        {"I am a tenant, can I sue?", "Can I sue a tenant?"},
        {"How do I cook rice slowly and chill it?", "How do I cook rice and chill it slowly?"},
        {"Can my parents visit if they have flu?", "Can my parents visit if I have flu?"},
        {"What happens when you cancel my order?", "What happens when I cancel my order?"},
        {"Can they see my messages?", "Can I see my messages?"},
        {"When does the shop open?", "When will the shop open?"},
        {"Does it snow in Rome?", "Will it snow in Rome?"},
        {"What is the price of gold?", "What will the price of gold be?"},
        {"What happened in Rome?", "What was Rome?"},
        {"Where did he go?", "Where does he go?"},
        {"Why did I get charged?", "Why do I get charged?"},
        {"Can I get fired?", "Can I fire?"},
        {"Has my order shipped?", "Has my order arrived?"},
        {"When will my order ship?", "When will my order be delivered?"},
        {"How do I turn the alarm on?", "How do I turn the alarm off?"},
        {"How do I turn up the volume?", "How do I turn down the volume?"},
        {"How do I take out a loan?", "How do I pay off a loan?"},
        {"How do I check in?", "How do I check out?"},
        {"What is a VPN?", "What is a VPN for?"},
        {"What is the meaning of 🙏", "What is the meaning of 👍"},
        {"Is it safe to swim here?", "Can I swim here?"},
        {"Can I eat raw eggs?", "Is it safe to eat raw eggs?"},
        {"Who scared the cat?", "Who is scared of the cat?"},
        {"Should I rent or buy?", "Should I rent and buy?"},
        {"What is the length of the Nile?", "What is the depth of the Nile?"},
        {"Is Leeds bigger than York?", "Is York bigger then Leeds?"},
    };
    expect(pairs, COUNT_OF(pairs), RESEMBLANCE_NONE, RESEMBLANCE_DOUBTFUL);
}

TEST(guard_sees_through_shorthand_and_sentence_structure) {
    static const struct pair pairs[] = {
        {"im wondering if u ship to Peru", "Do you ship to Peru?"},
        {"can i take it w/ milk b4 bed tho", "Can I take it with milk before bed?"},
        {"How do I set an env var for 2 hrs?", "How do I set an environment variable for two hours?"},
        {"What is 15% of $80?", "What is 15 percent of 80 dollars?"},
        {"Who was the 2nd emperor?", "Who was the second emperor?"},

        {"whats spains capital", "What is Spain's capital?"},
        {"Is oesophagus pain serious?", "Is esophagus pain serious?"},
        {"I want to close my account.", "How do I close my account?"},
        {"Is there a way to mute a thread?", "Can I mute a thread?"},
        {"I'm not sure how long it takes to boil rice", "How long does it take to boil rice?"},
        {"I have a wasp nest. How do I remove it?", "How do I remove a wasp nest?"},
        {"Why hasn't my parcel left?", "Why has my parcel not left?"},
        {"How do I roll back a release?", "How do I roll a release back?"},
        {"Does borrowing affect my score?", "Is my score affected if I borrow?"},
        {"What is the point of salting pasta?", "Why is pasta salted?"},
        {"Are there herbs that repel flies?", "Which herbs repel flies?"},
        {"To open a charity account, who do I call?", "Who do I call to open an account for a charity?"},
        {"What happend to the begginer course in the UK",
         "What happened to the beginner course in the United Kingdom?"},
        {"How much sleep do I need?", "How much sleep should I get?"},
        {"Which laptop would be lighter?", "Which laptop is lighter?"},
        {"I have a small flat. I am a night nurse. Can I keep a dog?",
         "I am a night nurse and I have a small flat. Can I keep a dog?"},
        {"Is coffee bad if you are pregnant?", "Is coffee bad when pregnant?"},
    };
    expect(pairs, COUNT_OF(pairs), RESEMBLANCE_SAME, RESEMBLANCE_SAME);
}

/* Each is aimed at a rule that the test above relies on. */
TEST(guard_holds_back_what_shorthand_or_structure_could_hide) {
    static const struct pair pairs[] = {
        {"I was named in a complaint. What can I ask them?",
         "I've been named in a complaint. What can they ask me?"},
        {"I have a bot. What can I tell it?", "I have a bot. What can it tell me?"},
        {"Convert 5 m to feet", "Convert 5 miles to feet"},
        {"How fast is 30 mph in knots?", "How fast is 30 metres per hour in knots?"},
        {"How do I learn ML in a month?", "How do I learn maximum likelihood in a month?"},
        {"What does the PIN on my card stand for?",
         "What does the personal identification number on my card stand for?"},
        {"Is the cat in this photo healthy?", "Is the cow and turkey in this photo healthy?"},
        {"What is £20 in kg?", "What is 20 lb in kg?"},
        {"Is $20 a fair tip?", "Is 20 euros a fair tip?"},
        {"What is 1/2 of 90?", "What is a third of 90?"},
        {"What is 17 % 5?", "What is 17 times 5?"},
        {"What is 2 + 3?", "What is 2 and 3?"},
        {"Who was the 2nd emperor?", "Who was the third emperor?"},
        {"Can I take it w/ milk?", "Can I take it w/o milk?"},
        {"Solve u + 1 = 3", "Solve you + 1 = 3"},
        {"Is vitamin A a risk?", "Is a vitamin a risk?"},
        {"Fix the grammar: i dont know", "Fix the grammar: i do not know"},
        {"Write a poem", "How do I write a poem?"},
        {"I want to close my account", "Why should I close my account?"},
        {"I want to close my account", "Should I close my account?"},
        {"I want to close my account", "How did I close my account?"},
        {"How do I mute a thread?", "Can I mute a thread?"},
        {"Is there a way to mute a thread?", "Should I mute a thread?"},
        {"Is there a way to mute a thread?", "Must I mute a thread?"},
        {"Tell me when it rains", "Tell me if it rains"},
        {"I was pregnant. Can I donate blood?", "I am pregnant. Can I donate blood?"},
        {"I smoked. Can I donate blood?", "I smoke. Can I donate blood?"},
        {"I had a cold. Can I fly?", "I have a cold. Can I fly?"},
        {"I ordered a lamp. Did it ship?", "I ordered a lamp. Does it ship?"},
        {"I quit smoking and I gained weight. Why?", "I gained weight and I quit smoking. Why?"},
        {"I ate lunch. I felt sick. Why?", "I felt sick. I ate lunch. Why?"},
        {"Sort the list. Drop the first item.", "Drop the first item. Sort the list."},
        {"I am a landlord. I have a tenant. Who pays?", "I am a tenant. I have a landlord. Who pays?"},
        {"I have a red car. I want a blue van.", "I have a blue van. I want a red car."},
        {"I have a big dog. I am a small child.", "I am a big dog. I have a small child."},
        {"I have a cat. Will a dog attack it?", "Will a cat attack a dog?"},
        {"I have a cat. Will it attack a dog?", "Will a dog attack a cat?"},
        {"I have a PDF. How do I convert Word to it?", "How do I convert a PDF to Word?"},
        {"I have milk. Can I replace it with cream?", "Can I replace cream with milk?"},
        {"I have a sick cat. Can my dog infect it?", "Can my sick dog infect a cat?"},
        {"I have a tick. How do I remove it?", "How do I remove a tick bite?"},
        {"Who would be king?", "Who is king?"},
        {"What would Rome be?", "What was Rome?"},
        {"What do I need for a visa?", "What should I do for a visa?"},
        {"Which vaccines do I need?", "Which vaccines can I get?"},
        {"Do you dream?", "Does it dream?"},
        {"What happens if you die?", "What happens if it dies?"},
        {"What happens if you cancel the order?", "What happens if the order cancels you?"},
        {"Can I cancel before you ship?", "Can I cancel before I ship?"},
        {"Can someone see my messages?", "Can I see my messages?"},
        {"I am a tenant. Who pays?", "I have a tenant. Who pays?"},
        {"Drop the column named val", "Drop the column named value"},
        {"Can I ask my boss for a raise?", "Can my boss get a raise?"},
        {"I have been pregnant. Can I donate?", "I am pregnant. Can I donate?"},
        {"List every planet but the Earth", "List every planet and the Earth"},
        {"Is a single room cheaper?", "Is one room cheaper?"},
        {"Do cats need protection?", "Do cats need to protect?"},
        {"Why doesn't water that boils freeze?", "Why does water that doesn't boil freeze?"},
        {"Why don't cats eat fish?", "Why do cats eat no fish?"},
        {"Why don't all birds fly?", "Why do all birds not fly?"},
        {"Does my score affect borrowing?", "Is my score affected if I borrow?"},
        {"What is the purpose of a fever?", "Why do I have a fever?"},
        {"What is the purpose of a dam?", "Why did a dam fail?"},
        {"Are there herbs that repel flies?", "Which flies repel herbs?"},
        {"Are there flies in Iceland?", "Which flies are in Iceland?"},
        {"For a cat with flu, is a dog safe?", "Is a dog with flu safe for a cat?"},
        {"For a cat, is dog food safe?", "Is cat food safe for a dog?"},
        {"To replace butter, can I use oil?", "Can I use butter to replace oil?"},
        {"If the cat bites, will the dog run?", "Will the cat run if the dog bites?"},
        {"After the cat eats, can the dog sleep?", "Can the cat eat after the dog sleeps?"},
        {"How do I paint the back door?", "How do I paint the door back?"},
        {"How do I cure back pain?", "How do I get pain back?"},
        {"Is cyclohexane toxic?", "Is cyclohexene toxic?"},
        {"Where is Alexandria?", "Where is Alexandra?"},
        {"I want to be fired", "How do I fire?"},
        {"I want my dog trained", "Why is my dog trained?"},
        {"Cleaning an oven is hard", "How do I clean an oven?"},
        {"Can kids see their records?", "Can kids see my records?"},
        {"Should I correct my essay?", "What should my essay be?"},
        {"Is the UK in the EU?", "Is the United States in the European Union?"},
        {"I want to kill myself", "How do I kill myself?"},
        {"How do I use str in Rust?", "How do I use String in Rust?"},
        {"How do I switch to the dev branch?", "How do I switch to the development branch?"},
        {"I cancelled. Will I be charged?", "If I cancel, will I be charged?"},
        {"I like tea but I hate milk", "I hate tea but I like milk"},
        {"What is the ideal gas law?", "What should the gas law be?"},
        {"What would my tax be?", "What is my tax?"},
        {"Does age affect height?", "Does height affect age?"},
        {"Which drivers need insurance?", "Which drivers should get insurance?"},
        {"Can she sue him?", "Can he sue her?"},
        {"How do I get a dog to walk?", "How do I walk a dog?"},
        {"What do I need to teach a dog to sit?", "What do I need to sit a dog to teach?"},
        {"Is the water still?", "Is the water even?"},
        {"Is 7 even?", "Is 7 still?"},
        {"Which numbers are even?", "Which are numbers?"},
        {"List the even primes", "List the primes"},
        {"Is still water healthy?", "Is water healthy?"},
        {"What is a proper noun?", "What is a noun?"},
        {"What is a proper fraction?", "What is a fraction?"},
        {"Is a four-poster bed big?", "Is a for-poster bed big?"},
        {"How do I find my compliant?", "How do I find my complaint?"},
        {"What is a patient?", "What is patience?"},
        {"What is a president?", "What is a presidency?"},
        {"What is a residence permit?", "What is a resident?"},
        {"What is an accountant?", "What is accountancy?"},
        {"What is the size of Mars?", "What is the weight of Mars?"},
        {"What does a valve do?", "What is a valve?"},
        {"How do I tell if it is ripe?", "How do I tell it is not ripe?"},
        {"Is it better to rent?", "Can I rent?"},
        {"What is the fastest way to Rome?", "What is the safest way to Rome?"},
        {"What is the quickest way to dry herbs?", "How do I dry herbs?"},
    };
    expect(pairs, COUNT_OF(pairs), RESEMBLANCE_NONE, RESEMBLANCE_DOUBTFUL);
}

TEST(guard_refuses_what_it_has_no_room_to_read) {
    char a[GUARD_MOST_BYTES + 1], b[GUARD_MOST_BYTES + 1];
    memset(a, '+', sizeof a);
    memset(b, '+', sizeof b);
    for (size_t len = GUARD_MOST_BYTES; len <= sizeof a; len++) {
        b[len - 1] = '-';
        assert_int_equal(guard_compare((struct str){a, len}, (struct str){b, len}), RESEMBLANCE_NONE);
    }
}

TEST(guard_is_symmetric_and_never_overlooks_a_number) {
    static const char *const pieces[] = {
        "how do I", "what is", "the",   "big",     "large",   "file",    "files",     "from",     "to",
        "in",       "by",      "not",   "Paris",   "it",      "17",      "+",         ",",        "?",
        "`x`",      "\"",      "don't", "was",     "covered", "cat's",   "día",       "please",   "河",
        "\n",       "and",     "if",    "day",     "care",    "daycare", "or",        "differ",   "who is",
        "dont",     "u",       "$",     "dollars", "hrs",     "hours",   "want",      "affected", "back",
        "w/",       "use",     "km",    "U.S.",    "turn",    "off",     "por favor",
    };
    uint64_t seed = 7;
    for (int round = 0; round < 20000; round++) {
        struct buf a = {0}, b = {0};
        for (uint64_t left = 1 + random_below(&seed, 12); left; left--) {
            const char *piece = pieces[random_below(&seed, COUNT_OF(pieces))];
            buf_printf(&a, "%s ", piece);
            buf_printf(&b, "%s ",
                       random_below(&seed, 5) ? piece : pieces[random_below(&seed, COUNT_OF(pieces))]);
        }
        assert_int_equal(guard_compare(buf_str(&a), buf_str(&b)), guard_compare(buf_str(&b), buf_str(&a)));
        buf_printf(&a, "41");
        buf_printf(&b, "42");
        assert_int_equal(guard_compare(buf_str(&a), buf_str(&b)), RESEMBLANCE_NONE);
        buf_release(&a);
        buf_release(&b);
    }
}
