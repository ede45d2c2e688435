/* The little that the guards know of other languages: courtesies, shorthand, ways of asking "can I" and
 * "how do I", and regional names for one thing. All languages share the table, so a pattern must not be an
 * unrelated word in another. */
#include "cache/words.h"

const char *const foreign_phrases[] = {
    /* Spanish and Portuguese */
    "por favor=, está permitido=puedo, porfa|porfavor|pfv=, muchas gracias=, muito obrigado|obrigada=",
    "^hola|olá|oi=",
    "^buenos días|dias=, ^buenas tardes|noches=, ^bom dia=, ^boa tarde|noite=, vc=você, voce=você",
    "xq=por qué, ^es posible=puedo, se puede=puedo, cómo|como puedo=cómo, cómo|como se puede=cómo",
    "cómo|como hago para=cómo, de qué manera|forma puedo=cómo, ^é possível=posso",
    "como faço|faco para|pra=como, como posso=como, como eu posso=como, coche|carro|automóvil=auto",
    "móvil|celular|telemóvel=celular, computadora|ordenador=computador, billete|boleto=boleto",
    "rentar|arrendar=alquilar, adquirir=comprar, borrar=eliminar, comenzar|iniciar=empezar",
    "reparar=arreglar, modificar=cambiar, alterar|trocar=mudar, zumo=jugo, patatas=papas",
    "frigorífico|refrigerador=nevera, doctor=médico, anular=cancelar, conseguir=obtener",
    /* French and Italian */
    "svp|stp=, s il vous|te plaît|plait=, merci beaucoup=, merci d avance=, ^bonjour|bonsoir=, est ce que=",
    "est ce qu=, puis je=je peux, ^est il possible de|d=je peux, comment puis je=comment",
    "comment faire pour=comment, comment est ce que je peux=comment, comment peut on=comment",
    "bicyclette=vélo, automobile=voiture, courriel=email, effacer=supprimer, changer=modifier",
    "débuter=commencer, per favore|piacere=, per quanto tempo=quanto tempo, grazie mille=",
    "^buongiorno|buonasera=, ^è possibile=posso",
    "come posso=come, come faccio a|ad|per=come, come si fa a|ad|per=come, acquistare=comprare",
    "iniziare=cominciare, affittare=noleggiare",
    /* German and Dutch */
    "vielen dank=, danke schön|sehr=, ^hallo=, ^guten tag|morgen|abend=, wie kann man=wie kann ich",
    "^kann man=kann ich, wo kann man=wo kann ich, wieso|weshalb=warum, herunterladen=downloaden",
    "fahrkarte|fahrschein=ticket",
    "erwerben=kaufen, anfangen=beginnen, erhalten=bekommen, erhalte=bekomme, benötige=brauche",
    "benötigt=braucht, mobiltelefon=handy, kennwort=passwort, samstag=sonnabend",
    "alsjeblieft|alstublieft|aub=",
    /* Russian, Chinese and Japanese */
    "пожалуйста=, надо=нужно, ^здравствуйте=, ^подскажите=, приобрести=купить, автомобиль=машина, ^请 问=",
    "^你|您 好=, ^谢 谢=",
    "如 何=怎 么, 怎 样=怎 么, 购 买=买, ^す み ま せ ん=, ^こ ん に ち は=",
    /* Articles, which change with the gender of a synonym */
    "une|una=un, uma=um, eine|einen=ein",
    NULL,
};
