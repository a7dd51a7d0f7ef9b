"""What differs between the languages of Wikipedia and is not stated in their dumps."""

import re


def word_set(words: str) -> frozenset[str]:
    """Split at white space; an underscore stands for a space within an entry."""
    return frozenset(word.replace("_", " ") for word in words.split())


LANGUAGE_PREFIXES = word_set("""
    aa ab ace ady af ak als alt am ami an ang anp ar arc ary arz as ast atj av avk awa ay az azb ba ban bar
    bat-smg bcl be be-tarask be-x-old bg bh bi bjn blk bm bn bo bpy br bs bug bxr ca cbk-zam cdo ce ceb ch
    cho chr chy ckb co cr crh cs csb cu cv cy da dag de din diq dsb dty dv dz ee el eml en eo es et eu ext
    fa ff fi fiu-vro fj fo fr frp frr fur fy ga gag gan gcr gd gl glk gn gom gor got gu guw gv ha hak haw
    he hi hif ho hr hsb ht hu hy hyw hz ia id ie ig ii ik ilo inh io is it iu ja jam jbo jv ka kaa kab kbd
    kbp kcg kg ki kj kk kl km kn ko koi kr krc ks ksh ku kv kw ky la lad lb lbe lez lfn lg li lij lld lmo
    ln lo lrc lt ltg lv mad mai map-bms mdf mg mh mhr mi min minnan mk ml mn mni mnw mo mr mrj ms mt mus
    mwl my myv mzn na nah nan nap nb nds nds-nl ne new ng nia nl nn no nov nqo nrm nso nv ny oc olo om or
    os pa pag pam pap pcd pcm pdc pfl pi pih pl pms pnb pnt ps pt pwn qu rm rmy rn ro roa-rup roa-tara ru
    rue rw sa sah sat sc scn sco sd se sg sh shi shn si simple sk skr sl sm smn sn so sq sr srn ss st stq
    su sv sw szl szy ta tay tcy te tet tg th ti tk tl tn to tpi tr trv ts tt tum tw ty tyv udm ug uk ur uz
    ve vec vep vi vls vo wa war wo wuu xal xh xmf yi yo yue za zea zh zh-classical zh-cn zh-min-nan zh-tw
    zh-yue zu
""")

# Sister projects and other sites, and the English namespace names, which work on every wiki.
FOREIGN_PREFIXES = word_set("""
    b c d m n q s v w arxiv bugzilla commons doi foundation gutenberg hdl imdbname imdbtitle incubator
    mediazilla meta metawikimedia mw oldwikisource phab rfc species voy wikia wikibooks wikidata wikimedia
    wikinews wikiquote wikisource wikispecies wikiversity wikivoyage wikt wiktionary wmf
    book draft help media mediawiki module portal project special talk template user wikipedia wp wt
    category_talk file_talk help_talk image_talk portal_talk template_talk user_talk wikipedia_talk
""")

DISAMBIGUATION_TEMPLATES = word_set("""
    dab disamb disambig disambiguation geodis hndis hndis-cleanup mathdab numberdis schooldis disambig-cleanup
    aimai anlam_ayrımı begriffsklärung bisongidila desambiguación desambiguação desambiguació dezambiguizare
    disambigua doorverwijspagina dp egyért flertydig förgrening gren homonymie nozīmju_atdalīšana peker
    rozcestník täsmennyssivu ujednoznacznienie zeimeibu_škiršona неоднозначность неоднозначність пояснение
    توضيح ابهام‌زدایی פירושונים 曖昧さ回避 消歧义 消歧義 동음이의
""")
DISAMBIGUATION_QUALIFIER = re.compile(
    r"_\((?:disambiguation|Begriffsklärung|homonymie|desambiguaci[oó]n?|desambiguação|disambigua"
    r"|doorverwijspagina|ujednoznacznienie|значения|значення|пояснение|曖昧さ回避|消歧义|消歧義)\)$"
)

_LOWER_CASE = "".join(
    letter for letter in map(chr, [*range(0x590), *range(0x1E00, 0x2000)]) if letter.islower()
)
# Scripts without case in which a suffix joins the link before it.
_TRAIL_SCRIPTS = {
    "ar arz ary ckb fa ps ur": "\u0621-\u065f\u066e-\u06d3",
    "he yi": "\u05d0-\u05ea",
    "hi mr ne sa": "\u0900-\u0963",
    "as bn": "\u0980-\u09e3",
    "gu kn ml or pa ta te": "\u0a00-\u0d7f",
    "ka xmf": "\u10d0-\u10f0",
    "en ja ko simple th": "",
}


def link_trail(language: str) -> str:
    """A pattern for the letters after `]]` that belong to the anchor, as in `[[tram]]s`."""
    if language.partition("-")[0] in ("zh", "gan", "wuu", "yue", "lzh"):
        return ""
    for languages, letters in _TRAIL_SCRIPTS.items():
        if language in languages.split():
            return f"[a-z{letters}]*"
    return f"[{_LOWER_CASE}]*"
