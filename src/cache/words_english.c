/* The small words of English, and its set phrases. */
#include "cache/words.h"

const struct word_list english_lists[] = {
    {"actually really basically ugh argh hmmm yeah um uh umm hmm er btw kindly honestly anyway currently "
     "ever",
     PART_FILLER, 0},
    {"please hi hello hey hiya greetings thanks cheers ok okay so well oh sorry yo just also alright",
     PART_COURTESY, 0},
    {"a an the", PART_ARTICLE, 0},
    {"i me my myself", PART_SPEAKER, 0},
    {"am is are was were be been being do does did have has had having", PART_AUXILIARY, 0},
    {"can could may should shall will would", PART_MODAL, 0},
    {"what which how why where who whom whether whenq", PART_QUESTION, 0},
    {"of in on at for about with using to into onto from by than before after if when because while until "
     "since during between against as through across",
     PART_MARKER, 0},
    {"not no never without none nor neither nothing nobody non except unless", PART_NEGATION, 0},
    {"a an the and that this these those it its there here some any them me just so exactly get use go way "
     "please thing stuff supply explain want able possible properly correctly quite actual specific "
     "particular generally usually typically normally",
     PART_NONE, TRAIT_LIGHT},
    {"get use go supply explain want", PART_NONE, TRAIT_VERB},
    {"sorry dumb silly stupid quick question query help appreciate appreciated advance team everyone folks "
     "guys mate idea thought advice wonder curious bother ask hope well great thanks thank grateful much "
     "lot bunch regards dear hi hello hey please apologies obvious basic random assistance trouble",
     PART_NONE, TRAIT_CHATTER},
    {"or plus minus times divided multiplied squared cubed percent modulo equals half third quarter double "
     "triple twice once dozen hundred thousand million billion trillion first second fourth fifth sixth "
     "seventh eighth ninth tenth eleventh twelfth twentieth negative millisecond minute hour day week "
     "month year decade century millimetre centimetre metre kilometre inch foot yard mile milligram gram "
     "kilogram ounce pound ton tonne millilitre litre gallon pint teaspoon tablespoon celsius fahrenheit "
     "kelvin dollar euro yen cent byte kilobyte megabyte gigabyte terabyte mm cm km mg kg oz lb lbs ml tsp "
     "tbsp kb mb gb tb mph kph pm hr ft usd eur gbp millimeter centimeter meter kilometer milliliter liter "
     "kilo",
     PART_NONE, TRAIT_STRICT},
    {"monday tuesday wednesday thursday friday saturday sunday january february april june july august "
     "september october november december africa america asia europe australia antarctica argentina "
     "austria belgium brazil britain canada chile china colombia denmark egypt england finland france "
     "germany greece india indonesia iran iraq ireland israel italy japan kenya korea mexico netherlands "
     "nigeria norway pakistan peru poland portugal russia scotland spain sweden switzerland thailand "
     "ukraine vietnam uk usa amsterdam athens bangkok barcelona beijing berlin boston cairo chicago delhi "
     "dubai dublin istanbul lisbon london madrid moscow mumbai munich oslo paris prague rome seattle seoul "
     "singapore sydney tokyo toronto vienna california florida texas arabic chinese dutch english french "
     "german greek hindi italian japanese korean portuguese russian spanish mercury venus mars jupiter "
     "saturn uranus neptune python java javascript js typescript kotlin golang php perl haskell scala "
     "linux ubuntu debian macos ios android iphone ipad firefox chrome mysql postgres postgresql sqlite "
     "mongodb redis docker kubernetes aws azure google microsoft amazon netflix spotify paypal facebook "
     "instagram whatsapp",
     PART_NONE, TRAIT_NAME},
    {"translate translation spell misspell pronounce pronunciation rhyme synonym antonym plural grammar "
     "grammatical proofread rephrase reword paraphrase etymology anagram syllable say define",
     PART_NONE, TRAIT_MENTIONS},
    {"safely quickly easily automatically manually permanently usually typically normally generally "
     "roughly approximately constantly still again today tomorrow yesterday online briefly take cost mean "
     "differ",
     PART_NONE, TRAIT_MOBILE},
    {"good bad best worst better worse big small largest smallest long short high low tall fast slow hot "
     "cold warm cool old new young early late hard soft easy difficult thick thin wide narrow deep shallow "
     "heavy light dark strong weak rich poor cheap expensive safe dangerous wet dry full empty raw fresh "
     "sweet sour loud quiet happy sad true false right wrong left up down out off over under above below "
     "inside outside top bottom front back north south east west more less most least many much few all "
     "every each only both other another same different too very maximum minimum upper lower next last "
     "previous always often sometimes rarely now then future start stop begin end open close add remove "
     "create delete push pull send receive buy sell lend borrow give take win lose gain rise fall raise "
     "increase decrease grow shrink accept reject allow block include exclude import export upload "
     "download enable disable show hide arrive depart leave join enter exit read write save load deposit "
     "withdraw hire fire teach learn ask answer love hate pass fail cause prevent treat keep freeze melt "
     "encode decode split merge advantage disadvantage benefit risk profit loss credit debit income "
     "expense public private formal casual local remote static dynamic odd even positive simple complex "
     "major minor acute chronic he she him her his hers they their we us our you your man woman male "
     "female boy girl father mother son daughter husband wife brother sister parent child adult baby "
     "landlord tenant buyer seller employer employee morning afternoon evening night daily weekly monthly "
     "yearly spring summer autumn winter red green blue yellow black white must might whose but desert "
     "dessert dinner diner later latter super supper coma comma causal marital martial trial trail dairy "
     "diary county country contact contract existing exiting compliment complement carving craving "
     "conserve converse reserve reverse united untied sacred scared silver sliver stationary stationery "
     "breath breathe through thorough though thought complaint compliant planet plant string sting steam "
     "stream patent patient resign reign statue statute stature costume customer moral morale personal "
     "personnel prefect perfect filing filling friend fiend course curse coarse heart hearth health heath "
     "poison position manger manager font threat thread tread spirit sprint sprite skill expect expert "
     "except alter altar median medium mediation meditation medication conversion conversation "
     "conservation insulin inulin statin station diving driving staring starring starting stating sorting "
     "sporting bowing blowing flying frying wring wiring writing coping copying paying playing praying "
     "cooking booking baking braking banking backing fighting frighting cashing caching crashing ascending "
     "descending horizontal vertical forward backward clockwise inner indoor outdoor interior exterior "
     "internal external upstream downstream uppercase lowercase ceiling floor head tail prefix suffix row "
     "column width height length depth expand collapse compress extract attack defend attract repel "
     "approve deny confirm cancel pause resume continue quit grant revoke lock mute follow subscribe "
     "connect attach insert append prepend install restore archive hidden visible mandatory optional "
     "required temporary permanent manual automatic active passive absolute relative explicit abstract "
     "concrete global analog digital wired wireless natural artificial synthetic organic ancient modern "
     "urban rural domestic international foreign wild tame alive dead awake asleep tight loose smooth "
     "rough sharp blunt dull bright dim clean dirty near far close distant rare common frequent plenty "
     "scarce fat lean oily spicy mild bitter salty bland crispy chewy soggy frozen cooked ripe stale funny "
     "serious polite rude friendly hostile kind cruel calm angry optimistic pessimistic praise criticize "
     "support oppose agree thank apologize congratulate complain encourage promote reward punish succeed "
     "success failure victory defeat winner loser guilty innocent plaintiff defendant beginner advanced "
     "expert junior senior amateur professional student teacher doctor patient host guest client server "
     "sender recipient source target destination origin input output request response question supply "
     "demand asset liability surplus deficit inflation recession bull bear wholesale retail gross net "
     "fixed variable strength weakness similarity difference symptom effect birth death born die live kill "
     "marry divorce war peace sunrise sunset dawn dusk breakfast lunch weekday weekend noon midnight past "
     "present earlier sooner heat chill boil simmer bake fry roast grill steam thaw cook tighten loosen "
     "lengthen shorten widen strengthen weaken brighten darken thicken sharpen blur simplify complicate "
     "improve worsen help harm hurt boost reduce cut drop speed accelerate delay extend shorten round "
     "spend earn pay charge owe rent lease own refund replace exchange return repair break build destroy "
     "remember forget find seek catch throw land takeoff sit stand walk run sleep wake inhale exhale acid "
     "acidic alkaline base solid liquid gas melting predator prey mean mode sum product numerator "
     "denominator derivative integral differentiate integrate multiply divide subtract sine cosine tangent "
     "radius diameter area volume perimeter mass weight voltage current union intersection latitude "
     "longitude stack queue key value king queen uncle aunt nephew niece bride groom boyfriend girlfriend "
     "grandmother grandfather mom dad mum kid teenager toddler elderly puppy kitten dog cat vegan "
     "vegetarian brief detailed summary single married individual joint angel angle quiet quite pilot plot "
     "below blow form from salt slat tired tried fried fired crave carve bread beard broad board barely "
     "barley lion loin unite untie three there sweat waste waist loose lose addition addiction infection "
     "inflection injection election erection evolution revolution deduction reduction consumption casual "
     "expansive expensive interval internal protein protean adapt adopt precision procession contraction "
     "contradiction instruction attitude altitude aptitude alkane alkene alkyne nitrate nitrite sulfate "
     "sulfite sulphate sulphite chlorate chlorite precede proceed preposition proposition perfusion "
     "prescribe proscribe",
     PART_NONE, TRAIT_COMMON},
    {NULL, PART_NONE, 0},
};

const char *const english_irregulars[] = {
    "begin began begun, break broke broken, bring brought, build built, buy bought, catch caught",
    "choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven, eat ate eaten",
    "fall fell fallen, feel felt, find found, fly flew flown, forget forgot forgotten, freeze froze frozen",
    "get got gotten, give gave given, go went gone, grow grew grown, hear heard, hide hid hidden, hold held",
    "keep kept, know knew known, lend lent, lose lost, make made, mean meant, meet met, pay paid, run ran",
    "say said, see seen, sell sold, send sent, show shown, sleep slept, speak spoke spoken, spend spent",
    "steal stole stolen, take took taken, teach taught, tear tore torn, tell told, think thought",
    "throw threw thrown, understand understood, wear wore worn, win won, write wrote written, die died",
    "cancel cancelled, travel travelled",
    NULL,
};

/* A form that is its own base only looks inflected. */
const char *const english_plurals[] = {
    "child children, man men, woman women, person people, foot feet, tooth teeth, mouse mice, knife knives",
    "go goes going, cancel cancelling, travel travelling, die dying, index indices, news news",
    "glasses glasses, goods goods, arms arms, customs customs, times times, evening evening",
    "morning morning, wedding wedding, ceiling ceiling, united united, series series, species species",
    "physics physics, marketing marketing, accounting accounting, boring boring, interesting interesting",
    "housing housing, hundred hundred, windows windows, https https, shorts shorts, savings savings",
    "mars mars, lens lens, unless unless",
    NULL,
};

const char *const english_phrases[] = {
    /* Contractions without their apostrophes, and shorthand */
    "whats=what is, hows=how is, wheres=where is, whos=who is, whens=whenq is, thats=that is",
    "theres=there is, im=i am, ive=i have, youre=you are, dont=do not, doesnt=does not, didnt=did not",
    "isnt=is not, arent=are not, wasnt=was not, werent=were not, cant|cannot=can not, couldnt=could not",
    "wont=will not, wouldnt=would not, shouldnt=should not, havent=have not, hasnt=has not, u=you, ur=your",
    "pls|plz=please, thx|ty|tia=thanks, teh|hte=the, waht|wat|wht=what, hwo=how",
    "shoud|shuld|sholud|shld=should, coud|cuold=could, woud|wuold=would, wich|whcih=which",
    "becuase|becasue|beacuse|cuz=because, whta|wath=what, wehre|wher=where, whne=when, dose it=does it",
    "fro=for, thnaks|thanx|thnx=thanks, pleas|plese|pleae=please, whatre=what are, on line=online, adn=and",
    "taht=that, wiht=with, abt=about, ^gimme=, ^gimme a|an=supply a, wanna=want to, gonna=will, gotta=must",
    "any more=anymore, e mail=email, wi fi=wifi, web site=website, log|sign in|on=login",
    "logging|signing in=login, log|sign into=login to, signin=login, log|sign out|off=logout",
    "co worker=coworker, ^its=it is",
    /* Numbers */
    "zero=0, one=1, two=2, three=3, four=4, five=5, six=6, seven=7, eight=8, nine=9, ten=10, eleven=11",
    "twelve=12, thirteen=13, fourteen=14, fifteen=15, sixteen=16, seventeen=17, eighteen=18, nineteen=19",
    "twenty=20, thirty=30, forty=40, fifty=50, sixty=60, seventy=70, eighty=80, ninety=90",
    "a|one hundred=100, a|one thousand=1000, per cent=percent, multiplied by=times, two times=twice",
    /* Courtesy */
    "^good morning|afternoon|evening|day=, ^hi|hey|hello there|all|everyone|team|folks|guys=",
    "thank you=thanks, thank you so|very much=thanks, thanks so|very much=thanks",
    "thanks a lot|bunch|million=thanks, thanks in advance=thanks, thank you in advance=thanks",
    "many thanks=thanks, ^thanks for your|the|any help=, ^kind|best|warm regards=, ^good day=",
    "^hope you are well=, ^so basically=, ^i was hoping you could=, ^i was wondering if you could=",
    "^i wonder if you could=, ^would you be able to=, ^could|can you please=, ^much appreciated=",
    "^appreciate it=, ^any help is appreciated=, ^any help appreciated=, ^excuse|pardon me=",
    "^quick|silly|dumb|random|simple question|q|one=, ^a|one quick question=, ^i have a question=",
    "^i have a quick question=, ^sorry to bother you=, ^by the way=, ^out of curiosity|interest=",
    "^just wondering|curious|checking|asking=, ^i am|was wondering|curious=",
    "^i am|was just wondering|curious=, ^i wonder=, ^wondering=, ^if possible=, ^if you can=, ^real quick=",
    "^right so=, ^and|but=, ^any ideas=, ^help=, ^please help=, ^can you help=, lol=, for me=",
    "^any help would be appreciated=, ^have a nice|good|great day=",
    /* Requests */
    "^can|could|would|will you|u=, ^can|could|would you|u help me=, ^help me=, ^would you mind=",
    "^i need|want you to=, ^i would like you to=, ^tell|show|give me|us=, ^let me know=",
    "^explain|describe=explain, ^explain|describe to|for me=explain, ^what is a|an=what explain a",
    "^whats a|an=what explain a, ^what is a good=what a, ^whats a good=what a, a|some|any good=a",
    "^recommend|suggest a|an|some=supply a, ^recommend|suggest a|some good=supply a",
    "^recommend|suggest me a|an|some=supply a, ^give|show|tell|write|get me a|an=supply a",
    "^write|draft|compose|create|generate|provide|make a|an=supply a, ^calculate|compute|determine=",
    "^work out=, ^do you know=, ^do you happen to know=, ^does anyone know=, ^any idea=, ^anyone know=",
    "^remind me what=what, ^i need|want to know|understand=, ^i would like|love to know|understand=",
    "^help me understand=, ^can|could you help me understand=, ^can|could|may i have|get some=",
    "^can|could|may i have a|an=supply a, ^i need|want a|an|some=supply a, ^i would like a|an|some=supply a",
    "^i am looking for=, ^looking for=, ^provide=, ^list some|a=some, ^give|list|name|provide the=the",
    "^give a|an|some=supply a, ^do you have any=any, would like=want, ^id like=i want, ^come up with=supply",
    "^walk|talk me through=, ^tell me if|whether=whether, ^do you know if|whether=whether",
    "^i am|was wondering if=whether, ^i want|need to know if=whether, ^i would like to know if=whether",
    "^let me know if=whether, ^is it true that=whether, ^tell me about=, ^write me=write",
    /* Kinds of question */
    "how do|can|could|should|would|might i|you|one|we|u=how i, how does|can|would one|someone=how i",
    "how to=how i, how do|would|should|can i|you go about=how i, how am i supposed to=how i",
    "what is the|a way|method|process|procedure to|for|of=how i, what are the steps to|for=how i",
    "what steps do|should i take|follow to=how i, ^steps|ways|instructions to|for=how i",
    "^the steps|way|process|procedure to|for=how i, ^is there a|any|some way to|of=how i",
    "^whats the way to=how i, ^whats the best way to=how i, ^the best way to=how i, ^best way to=how i",
    "^i need|want help with=how i, ^i am trying to=i want to, ^how is it possible to=how i",
    "what is involved in=how i, ^is there a|any way i can=how i, what do i need|have to do to=how i",
    "what do|should i do to=how i, what can i do to=how i, what are some ways to=how i, ^teach me to=how i",
    "^teach me how to=how i, what is the best way to=how i, how do|can|should i best=how i",
    "^is it possible to=can i, ^is it possible for me to=can i, ^am i able|allowed|permitted to=can i",
    "^is it ok|okay|alright to=can i, the price|cost of=cost of",
    "how much does|would|will it cost to=what cost of, ^are you able to=can you, am|is|are able to=can",
    "am|is|are unable to=can not, unable to=can not, ought to=should, ^ought i to=should i",
    "^is it a good idea to=should i, ^is it necessary to=do i must, ^is it necessary for me to=do i must",
    "^am i required|obliged to=do i must, have|has|need|needs to=must, ^must i=do i must",
    "am|is|are going to=will, how come=why, what makes|causes=why, what is causing=why",
    "what is the cause of=why, allowed|permitted to=can, allowed|permitted|possible=can",
    "how is it|that|this done=how i, ^what is needed|required to=what must to",
    "^what does it take to=what must to, ^what are some=what supply, ^i would love a|an|some=supply a",
    "^i could use a|an|some=supply a, ^i would appreciate a|an|some=supply a, ^put together a|an=supply a",
    "^an explanation of=explain, ^give me an explanation of=explain, ^what date=whenq, ^on what date=whenq",
    "^what is the name of=what, ^name the=the, ^list the=the, ^where can|do i find=where is",
    "^whereabouts=where, located=, is it that=is, it is that=, it was that=, was it that=was",
    "kind|kinds|type|types|sort|sorts of=, when is the best time to|for=whenq best time to",
    "what is the best time to|for=whenq best time to, whats the best time to|for=whenq best time to",
    "in what|which year=what year, in what way=how, prime number=prime, what does it mean to=what mean to",
    "supposed to=should, is|are there any=is there, what is the reason=why",
    "what is the reason for|that|why|behind=why, for what reason=why, the reason why|that=why",
    "^when to=whenq should i, ^where to=where i, ^what to=what i, at what time=whenq, what time=whenq",
    "in what|which cases|situations=whenq, ^which person=who, how many=what amount, how much=what amount",
    "the number of=amount, the amount of=amount, what does it cost to=what cost of, how long=what length",
    "how tall|high=what height, how big|large=what size, how far=what distance, how old=what age",
    "how fast=what speed, how heavy=what weight, how deep=what depth, how often|frequently=what frequency",
    "what is meant by=what mean of, how much is|are a|an|the=what cost of a",
    "the difference|differences between=how differ, ^difference|differences between=how differ",
    "differ|differs|different from|to|than=differ and",
    "how long does|will|would it take to|for=what length take, ^do you know when=whenq, ^tell me when=whenq",
    "^let me know when=whenq, ^i would like to know when=whenq, ^i want|need to know when=whenq",
    "^explain when=whenq, the meaning|definition of=mean of, capital city=capital",
    /* Phrases with a word for them */
    "turn|turns|turned|turning|switch|switching on=enable",
    "turn|turns|turned|turning|switch|switching off=disable, set|sets|setting up=setup",
    "sign|signing up=register, get|getting rid of=remove, figure|work out=determine, find out=find",
    "look|looking|search|searching for=find, look up=find, pick up=collect, fill in|out=complete",
    "throw away|out=discard, pay|paying off|back=repay, to work out=to workout, working out=workout",
    "go|going over=review, look|looking over=review, get|getting back=recover, get|getting better=improve",
    "come|comes with=include, run|running into=encounter, hook up=connect, put together=assemble",
    "take|taking out=remove, cut|cutting down=reduce, clear up=clarify, point out=identify",
    "go|going through=undergo, stay|staying away from=avoid, keep|keeping track of=track, top up=recharge",
    "shut down=shutdown, wrap up=finish, leave out=omit, break down=breakdown, hand in=submit",
    "make|making use of=use, on my own=alone, by myself=alone, for free=free, free of charge=free",
    "on time=punctual, ahead of=before, put off=postpone, call off=cancel, give up=quit",
    "cut down|back on=reduce, bring down=reduce, speed up=accelerate, deal|cope|dealing|coping with=handle",
    "take|taking care of=tend, look|looking after=tend, care|caring for=tend, get in touch with=contact",
    "reach out to=contact, soak|soaking|soaks up=absorb, come up with=create, sum up=summarize",
    "carry out=perform, take place=happen, took place=happen, make sure=ensure, go|goes up=rise",
    "go|goes down=fall, back up=backup, heat|warm up=heat, send back=return, money back=refund",
    "show|shows|showed|showing up=appear, go|goes bad=spoil, instead of=instead, in place of=instead",
    "rather than=instead, in order to=to, so that=to, prior to=before, due to=because, because of=because",
    "regarding|concerning=about, whenever=when, every|each time=when, whilst=while, as well as=and",
    "along|together with=with, inside of=inside, via=through, a lot of=many, lots of=many, a few|couple=few",
    "a couple of=few, most recent=latest, least expensive=cheapest, most affordable=cheapest",
    "well known=famous, right away=immediately, right now=now, at the moment=now, all the time=constantly",
    "per|each|every day=daily, per|each|every week=weekly, per|each|every month=monthly",
    "per|each|every year=yearly, cell|mobile phone=phone, high blood pressure=hypertension",
    "heart attack=infarction, command line=terminal, compared to|with=versus, speak|talk|chat with=speak to",
    "the the=the",
    NULL,
};
