/* The ways of typing less in English. */
#include "cache/words.h"

const char *const english_shorthand[] = {
    /* Contractions without their apostrophes */
    "whens=when is, thats=that is, theres=there is, heres=here is, whys=why is, wats=what is, im=i am",
    "ive=i have, youre=you are, theyre=they are, whatre=what are, hes=he is, shes=she is, weve=we have",
    "youve=you have, theyve=they have, youll=you will, theyll=they will, itll=it will, thatll=that will",
    "youd=you would, theyd=they would, itd=it would, howd=how would, ^id like=i would like",
    "^id love=i would love, ^ill be=i will be, ^its=it is, ^were going=we are going",
    "^were planning=we are planning, dont=do not, doesnt=does not, didnt=did not, isnt=is not, arent=are not",
    "wasnt=was not, werent=were not, cant|cannot=can not, couldnt=could not, wont=will not",
    "wouldnt=would not, shouldnt=should not, havent=have not, hasnt=has not, hadnt=had not, mustnt=must not",
    "neednt=need not, shouldve=should have, couldve=could have, wouldve=would have",
    /* Chat */
    "u=you, ur=your, r u=are you, how r=how are, what r=what are, pls|plz|plss|plzz|plse|plx=please",
    "thx|ty|tia|thanku|thankyou|thks|tysm|tyvm|thanx|thnx|tnx|thnks=thanks, abt=about, ^gimme=give me",
    "lemme=let me, wanna=want to, gonna=will, gotta=must, hafta=have to, dunno=do not know, idk=do not know",
    "ppl=people, bc|bcuz|coz|cuz|bcos|bcoz=because, approx=approximately, alot=many, thru=through",
    "til|till=until, tho=though, altho=although, rn=now, kinda=kind of, sorta=sort of, smth|sth=something",
    "any1=anyone, wat|wht|wut=what, hw do=how do, hw to=how to, hw can=how can",
    "the diff between=the difference between",
    /* Slips in small words */
    "teh|hte=the, waht|whta|wath=what, hwo=how, shoud|shuld|sholud|shld|shoudl=should, coud|cuold|cld=could",
    "woud|wuold|wld=would, wich|whcih=which, becuase|becasue|beacuse=because, wehre|wher=where, whne=when",
    "dose it=does it, deos=does, fro=for, thnaks=thanks, pleas|plese|pleae=please, adn=and, taht=that",
    "wiht|wtih=with, yuo=you, cna=can, wyh=why, the the=the, to to=to, of of=of, my my=my, for for=for",
    "and and=and",
    "casues|cuases=causes, betwen|beetween|bewteen=between",
    "diffrence|differnce|diference|differance=difference, explian|expalin|explane=explain",
    "posible|possibe|possable=possible, somone=someone, woudl=would, coudl=could, hvae|ahve=have, jsut=just",
    "konw=know, mkae=make, wnat=want",
    /* Words that are typed as two */
    "any more=anymore, e mail=email, wi fi=wifi, web site=website, on line=online, co worker=coworker",
    "some one=someone, some thing=something, any thing=anything, every thing=everything, some body=somebody",
    "any body=anybody, my self=myself, with out=without, some where=somewhere, any where=anywhere",
    NULL,
};

/* One counts only where the other turn has its word in the same place, so it may have other meanings. */
const char *const english_abbreviations[] = {
    /* Signs and letters */
    "percent % pct, plus +, minus - −, times × x *, equals =, degrees ° deg, number # num nr, are r, them em",
    "why y",
    "and n, with w, versus v vs, okay ok",
    /* Times and measures */
    "monday mon, tuesday tue tues, wednesday wed weds, thursday thu thur thurs, friday fri, saturday sat",
    "sunday sun, january jan, february feb, march mar, april apr, june jun, july jul, august aug",
    "september sep sept, october oct, november nov, december dec, second sec s, minute min, hour hr h, day d",
    "week wk, month mo mth, year yr, weekend wknd, tomorrow tmrw tmr tmw, tonight tonite, night nite",
    "birthday bday, metre m, meter m, mile mi, yard yd, foot ft, gram g, litre l ltr, liter l, gallon gal",
    "pint pt, quart qt, ounce oz, pound lb, kilogram kg, kilometre km, kilometer km, tablespoon tbsp tbs",
    "teaspoon tsp, fluid fl, square sq, cubic cu, celsius c, fahrenheit f, calorie cal kcal, watt w, volt v",
    "megabyte mb, kilobyte kb, maximum max, minimum min, average avg, quantity qty, amount amt",
    "temperature temp, volume vol, weight wt, height ht",
    /* Everyday words */
    "account acct acc, address addr, advertisement ad, alternative alt, apartment apt, appointment appt",
    "assistant asst, association assoc, avenue ave, background bg, boyfriend bf, girlfriend gf",
    "building bldg, business biz, certificate cert, chapter ch, company co, confirmation conf",
    "conference conf, conversation convo, customer cust, department dept, description desc, difference diff",
    "different diff, doctor dr doc, document doc, especially esp, estimate est, example eg, experience exp",
    "favourite fav fave, favorite fav fave, government govt gov, husband hubby, information info",
    "insurance ins, international intl, introduction intro, language lang, management mgmt, manager mgr",
    "medication med, medicine med, meeting mtg, message msg, miscellaneous misc, mount mt, national natl",
    "notification notif, organisation org, organization org, original orig, package pkg, page pg",
    "paragraph para, password pw pwd passwd, payment pmt pymt, picture pic, prescription rx",
    "presentation preso, previous prev, probably prob prolly, problem prob, professor prof, question q qn",
    "received rcvd, recommendation rec, reference ref, registration reg, representative rep, request req",
    "requirement req, reservation res, road rd, saint st, street st, schedule sched, something smthg",
    "specification spec, standard std, statistics stats, subscription sub, substitute sub, technology tech",
    "telephone tel, text txt, transaction txn, university uni, vacation vacay, vaccine vax",
    "vegetable veg veggie, veterinarian vet, vocabulary vocab, really rly, sorry sry, about bout, could cud",
    "would wud, should shud, good gud, your yr, please pl, between btwn btw, without wo, christmas xmas",
    "chocolate choc, ingredient ingred, equation eq eqn, solution soln, calculate calc, calculator calc",
    "chemistry chem, biology bio, economics econ, psychology psych, literature lit, definition def defn",
    "influenza flu, laboratory lab, examination exam, refrigerator fridge, subject subj, verb vb",
    /* Computing, less those that often name another type, branch or folder: "str", "dev", "src" */
    "administrator admin, algorithm algo, application app, argument arg, asynchronous async",
    "attribute attr, authentication auth, button btn, column col, command cmd",
    "configuration config cfg conf, connection conn, database db, dataframe df, dependency dep",
    "destination dest, developer dev, dictionary dict, directory dir, documentation docs",
    "element elem, environment env, executable exe, expression expr, extension ext",
    "function func fn, image img, implementation impl, javascript js, kubernetes k8s",
    "memory mem, object obj, parameter param, performance perf, permission perm, pointer ptr",
    "property prop, python py, repository repo, response resp",
    "synchronous sync, table tbl, typescript ts, utility util, variable var",
    "version ver, windows win, accessibility a11y, internationalization i18n",
    NULL,
};
