"""Word lists: stop words, everyday words and synonyms."""

STOP_WORDS = frozenset(
    """
    a about again also am an and any anything are as at be because been being but by ca can cannot could did do does
    doing for from had has have having he her here hers him his how i if in into is it its itself just let lets may me
    might mine must my myself no nor not of oh ok okay on onto or our ours please really shall she should so some
    something somehow still such than thank thanks that the their theirs them then there these they this those though
    to too us very was we well were what whats when where whether which while who whom whose why will with wo would yeah
    yep yes yet you your yours
    а без бы был была были было быть в вам вас ваш во вот вы да давай для до его ее её если есть еще ещё же за зачем
    здесь и из или им их к как какая какие каким какой ко когда кто ли либо меня мне мной мои мой моя моё моём можно
    мы на надо нам нас наш не него нее нет ни них но ну нужно о об ок он она они оно от по пожалуйста почему при про с
    со спасибо так такое там тебе тебя то тоже тот тут ты у уже чем что чтоб чтобы эта эти этим это этого этой этом
    этот эту я
    """.split()  # noqa: SIM905
)

#: German, Spanish, French, Italian, Portuguese, Dutch and Polish, less what is also English or a program's name.
OTHER_STOP_WORDS = frozenset(
    """
    auch auf aus bei bitte das dem den der ein eine einen für ich ist kann mit nach nicht oder sich sind und von wenn
    wie wir wird zu zum como cómo con cuando el esta este está la las los para pero por que qué una un
    avec ce cette dans de des est et je le les mais ne nous pas pour qui sont sur une vous
    che della di gli il sono não uma é een het niet voor zijn czy jak jest nie się
    """.split()  # noqa: SIM905
)

#: Everyday words of talk and of programming. A small store cannot show that they are common, so they are listed.
COMMON_WORDS = """
    able above accept access across action actual actually add after against ago ahead all allow almost alone along
    already alternative always another answer api app appear apply approach area argument around ask assume attempt
    available avoid away back bad base basic become before begin behavior behaviour behind below best better between big
    bit block both bottom break bring broke broken bug build built call came care careful carry case cause certain
    change check choose class clean clear close code come command comment common complete config consider contain
    content continue cool copy correct count couple create current custom customer data date day decide default define
    delete describe detail different directory display done double down during each earlier early easy edit either else
    empty end enough entire error even ever every everything exact example exist expect explain extra fact fail failure
    false far fast feature feel few field figure file final find fine finish first fix folder follow forget form found
    friday full function further gave general get give given go goes going gone good got great group guess half hand
    handle happen hard hello help hey hi high hmm hold home hope hour idea ignore implement important improve include
    info information input inside instead issue item job keep kept kind know large last late later lead least leave left
    less level like likely line list little load local long look lot low made main make manage many matter maybe mean
    member message method mind minute miss mistake moment monday month more morning most move much multiple name near
    need never new next nice night nobody none nope normal note nothing now number object off often old once one only
    open option order original other otherwise out output outside over own page part pass past path people per perfect
    person pick piece place plan point possible prefer pretty previous print probably problem proceed process product
    program project proper provide put question quick quite rather read ready real reason remember remove repeat replace
    repo report request require rest result return review right round run said same save say screen script second see
    seem seen select send sense sent separate service set several short show shown side simple simply since single size
    skip slow small someone soon sorry sound source specific start state stay step stop string stuff suggest summarize
    summary support suppose sure switch system take talk task team tell ten test text thing think third thought three
    through thursday time today together told tomorrow took tool top total tried true try tuesday turn twice two type
    under understand undo unless until up update use user usual value version via view wait want way wednesday week went
    whatever whole wish within without wonder word work worry worse write written wrong wrote year yesterday
    assert assertion assertionerror attribute attributeerror exception indexerror key keyerror nameerror property
    referenceerror runtime runtimeerror syntax syntaxerror typeerror undefined valueerror warning
    большой больше будет вариант вернуть верни взять видеть вопрос время всегда все всё выбрать вывести где готово дай
    дальше данные делать день добавить добавь должен другой задача запусти запустить значение изменить иметь имя
    использовать исправить исправь каждый код команда конец лучше между много может надо найти написать напиши например
    начать несколько новый объясни один опять отлично очень ошибка первый перед плохо подожди пока покажи получить
    пользователь понял попробуй после последний потом правильно привет пример проблема проверить проверь продолжай
    проект просто работает работать раз результат самый сделай сделать сегодня сейчас слишком снова создать список сразу
    стоп строка теперь только файл функция хорошо хочу часть через число
"""

#: Words that programmers use for one another, and short forms. They stand in for the model when there is none.
SYNONYMS = """
    remove delete drop erase strip rm, show display print view output list, create make generate build construct new,
    find search locate lookup look, get retrieve fetch obtain extract grab, change modify edit alter update set,
    check verify test validate determine detect, convert transform turn cast parse, run execute launch start invoke,
    stop kill terminate halt quit exit, combine merge join concatenate, add append insert, replace substitute swap,
    copy duplicate clone, move rename, compare diff difference, sort order, count number, split separate divide,
    undo revert restore rollback reset, ignore skip exclude omit, enable activate, disable deactivate, write save store,
    read load open, iterate loop, compress zip archive, decompress unzip unpack uncompress, calculate compute,
    folder directory dir, database db, configuration config configure setting option, dictionary dict hash map,
    string str text, integer int, list array, element item entry member, function method, argument parameter arg param,
    variable var, environment env, repository repo, dependency package library, error exception failure, test spec,
    regex regexp pattern, character char letter, column field attribute, row record, link url, symlink symbolic,
    time date timestamp datetime, size length, empty blank, null nil none, unique distinct duplicate, multiple several,
    max maximum largest biggest highest, min minimum smallest lowest, last latest recent previous, big large huge,
    lowercase lower downcase, uppercase upper upcase, whitespace space, shell terminal bash, image picture photo,
    authentication auth login, production prod, development dev, documentation docs, application app, email mail,
    javascript js, typescript ts, python py, postgres postgresql psql pg, kubernetes k8s, information info,
    fast quick speed, slow sluggish, hang freeze stuck, crash die panic, deploy ship release publish,
    shortcut keybinding
"""
