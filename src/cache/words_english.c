/* The small words of English, and the kinds of word that the guards treat specially. */
#include "cache/words.h"

const struct word_list english_lists[] = {
    {"actually really basically ugh argh hmmm yeah um uh umm hmm er btw kindly honestly anyway currently "
     "ever tbh haha literally lol lmao omg fyi imo imho ngl hahaha hehe erm uhh ummm anyways "
     "ffs smh bruh welp precisely thankfully fortunately unfortunately luckily sadly annoyingly",
     PART_FILLER, 0},
    {"please hi hello hey hiya greetings thanks cheers ok okay so well oh sorry yo just also alright",
     PART_COURTESY, 0},
    {"a an the", PART_ARTICLE, 0},
    {"i me my myself", PART_SPEAKER, 0},
    {"am is are was were be been being do does did have has had having", PART_AUXILIARY, 0},
    {"can could may should shall will would", PART_MODAL, 0},
    /* Phrases bring in "whenq" for a "when" that asks, and "anyhow" for "is there a way". */
    {"what which how why where who whom whether whenq anyhow", PART_QUESTION, 0},
    {"of in on at for about with using to into onto from by than before after if when because while until "
     "since during between against as through across",
     PART_MARKER, 0},
    {"not no never without none nor neither nothing nobody non except unless", PART_NEGATION, 0},
    {"a an the and that this these those it its there here some any them me just so exactly get use go way "
     "please simply really thing stuff supply explain want able possible properly correctly quite actual "
     "specific "
     "particular generally usually typically normally already also yet specifically "
     "essentially perhaps maybe somehow",
     PART_NONE, TRAIT_LIGHT},
    {"get use go supply explain want", PART_NONE, TRAIT_VERB},
    {"sorry dumb silly stupid quick question query help appreciate appreciated advance team everyone folks "
     "guys mate idea thought advice wonder curious bother ask hope well great thanks thank grateful much "
     "lot bunch regards dear hi hello hey please apologies obvious basic random assistance trouble "
     "newbie noob dude bro cheers",
     PART_NONE, TRAIT_CHATTER},
    {"or plus minus times divided multiplied squared cubed percent modulo equals half third quarter double "
     "triple twice once dozen hundred thousand million billion trillion first second fourth fifth sixth "
     "seventh eighth ninth tenth eleventh twelfth twentieth negative millisecond minute hour day week "
     "month year decade century millimetre centimetre metre kilometre inch foot yard mile milligram gram "
     "kilogram ounce pound ton tonne millilitre litre gallon pint teaspoon tablespoon celsius fahrenheit "
     "kelvin dollar euro yen cent byte kilobyte megabyte gigabyte terabyte mm cm km mg kg oz lb lbs ml tsp "
     "tbsp kb mb gb tb mph kph pm hr ft usd eur gbp millimeter centimeter meter kilometer milliliter liter "
     "kilo knot acre hectare quart",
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
     "differ depth length height frequency age distance originate purpose regularly early together",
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
    {"arabic chinese czech danish dutch english finnish french german greek hebrew hindi hungarian "
     "indonesian "
     "italian japanese korean latin mandarin norwegian portuguese romanian russian spanish swahili swedish "
     "thai "
     "turkish ukrainian vietnamese welsh polish",
     PART_NONE, TRAIT_LANGUAGE},
    {"method function keyword command variable column field table attribute property module flag operator "
     "parameter class endpoint directive macro",
     PART_NONE, TRAIT_NAMING},
    {"python java javascript typescript kotlin golang rust ruby php perl haskell scala swift bash powershell "
     "sql css react vue pandas numpy matplotlib excel photoshop git docker terraform ansible nginx postgres "
     "mysql sqlite jest pytest ffmpeg curl vim",
     PART_NONE, TRAIT_PROGRAM},
    /* Each is one slip from another real word. */
    {"scrape scrap stripe strip tape tap hope hop pine pin plane plan cane can mope mop ripe rip robe rob "
     "spare spar stare star scare scar slope slop wipe whip grip gripe bare bar tile till file fill pole "
     "poll "
     "mat mate bid bide wag wage sit site rat rate tub tube hat dot dote cap cape wine snip snipe spit spite "
     "slim slime lob lobe cop cope pip pipe rid ride tin tine ton tone pal pale bat bate sham shame gap gape "
     "dine din shine shin spine spin twine twin sole bridle bridal cavalry calvary carnal canal canvas "
     "canvass "
     "censor censure chose choose collage college corps corpse crate create curd crud diner draught drought "
     "elicit eminent envelop envelope fiber feral flour floor forth fourth gaol gorilla granite garnet "
     "hangar "
     "hanger larva lava lightning lightening mantel mantle marinate marinade meteor meter mousse mouse "
     "parental "
     "paternal prenatal pastor pasture peasant pheasant pedal petal prostate prostrate quartz quart ratio "
     "ration recede reside retain retrain salon saloon slave salve spinach spanish stain strain stable "
     "staple stripper super tenet tenant trust thrust valve value vein vain violet violent wander wonder "
     "weather whether wreath wrath certain clot colt dessert discrete discreet density destiny "
     "estate emigrate exercise excise expiry formal former further grade guard impotent important "
     "inject ingest intern medal metal mental morning mourning patio pattern pitcher picture preserve "
     "persevere principal region resort restore sacral scalar serve sever severe shutter shudder "
     "silicon silicone simulate stimulate statics statistics storey story tarot taro thorn throne trough "
     "upset vocation vacation columbia league fog swim wrap warp",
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
    "tie tying, she her hers, he him his",
    "mars mars, lens lens, unless unless, quite quite, lying lying",
    NULL,
};
